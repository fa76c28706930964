import { token } from '../api/client.js';
import { Text, type Tone } from '../parts/text.js';
import { Shared, useShared } from '../state/shared.js';

const SHOWN_MS = 6000;

export interface Outcome {
  text: string;
  tone: Tone;
  details?: string[];
}

const notice = new Shared<Outcome | undefined>(undefined);
// Cleared at a logout, since a notice may name objects that the browser's next user must not see.
token.listeners.add(() => notice.set(undefined));

/** A success notice disappears by itself, and any other stays until it is dismissed. */
export function notify(given: Outcome | string): void {
  const outcome: Outcome = typeof given === 'string' ? { text: given, tone: 'good' } : given;
  notice.set(outcome);
  if (outcome.tone === 'good') setTimeout(() => notice.value === outcome && notice.set(undefined), SHOWN_MS);
}

export function Notices() {
  const outcome = useShared(notice);
  return (
    <div class="notices" role="status">
      {outcome && (
        <div class={`note ${outcome.tone}`}>
          <div>
            <Text of={outcome.text} />
            {outcome.details?.map((detail) => (
              <p key={detail}>
                <Text of={detail} />
              </p>
            ))}
          </div>
          <button type="button" onClick={() => notice.set(undefined)}>
            Dismiss
          </button>
        </div>
      )}
    </div>
  );
}
