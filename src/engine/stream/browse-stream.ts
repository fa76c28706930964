import type { Start } from '../../arguments/stream-start.js';
import type { MessageEditor } from '../../message/message-editor.js';
import { type Bookmark, type Browsed, browseTracks } from '../tracks/browse.js';
import { sideNumberOf } from '../tracks/track-ids.js';
import { withPosition } from './position-headers.js';
import type { Stream } from './stream.js';

/** The synced messages of all partitions or of one, from a start or a bookmark on, as a reader would get them. */
export function browseStream(
  stream: Stream,
  editor: MessageEditor,
  { start, partition: only, bookmark }: { start: Start; partition: number | undefined; bookmark: Bookmark },
  count: number,
): { messages: Browsed[]; next?: Bookmark } {
  const stretches = stream.partitions
    .filter(({ number }) => (only ?? number) === number)
    .map((partition) => {
      const key = `p${partition.number}`;
      return {
        key,
        rank: 0,
        track: partition.track,
        from: bookmark[key] ?? partition.seek(start),
        end: partition.end,
      };
    });
  return browseTracks(stretches, count, (track, offset) => ({
    content: withPosition(editor, track.content(offset), sideNumberOf(track), offset),
    isRedelivered: false,
  }));
}
