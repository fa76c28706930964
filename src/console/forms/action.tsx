// Every change goes through one dialog, which says what will happen, asks, and shows a refusal in place.
import type { ComponentChildren } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../base/errors.js';
import { changeCount } from '../api/client.js';
import { Note } from '../parts/layout.js';
import { Text } from '../parts/text.js';
import { notify, type Outcome } from '../shell/notices.js';
import { usePlace } from '../state/place.js';
import { Shared, useShared } from '../state/shared.js';
import { Answers, FieldList, type Fields } from './fields.js';

export interface Action {
  /** Of the button that opens it. */
  label: string;
  title: string;
  /** Of the button that does it, if that is not `label`. */
  verb?: string;
  explain?: string;
  /** What will be lost. With it, the action is shown as dangerous and Cancel has the focus. */
  loses?: string;
  fields?: Fields;
  run(answers: Answers): Promise<Outcome | string>;
}

/** The open dialog is kept outside the page, whose rows move while it is open. */
const asked = new Shared<Action | undefined>(undefined);

export function ActionButton({ action, isMain }: { action: Action; isMain?: boolean }) {
  const look = isMain ? 'main' : action.loses ? 'risky' : undefined;
  return (
    <button type="button" class={look} aria-haspopup="dialog" onClick={() => asked.set(action)}>
      {action.label}
    </button>
  );
}

export function Actions({ of }: { of: (Action | false)[] }): ComponentChildren {
  return of.map((action) => action && <ActionButton key={action.label} action={action} />);
}

export function ActionDialog() {
  const action = useShared(asked);
  const page = usePlace().parts.join('/');
  useEffect(() => () => asked.set(undefined), [page]);
  return action ? <Dialog key={action} action={action} /> : null;
}

function Dialog({ action }: { action: Action }) {
  const { title, label, verb = label, explain, loses, fields = [] } = action;
  const dialog = useRef<HTMLDialogElement>(null);
  const [problem, setProblem] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  useEffect(() => dialog.current?.showModal(), []);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (isBusy) return;
    setBusy(true);
    try {
      notify(await action.run(new Answers(event.target as HTMLFormElement)));
      dialog.current?.close();
    } catch (error) {
      if (dialog.current?.open) setProblem(messageOf(error));
      else notify({ tone: 'bad', text: `${title}: ${messageOf(error)}` });
    }
    setBusy(false);
    changeCount.set(changeCount.value + 1);
  }

  return (
    <dialog
      ref={dialog}
      aria-labelledby="dialog-title"
      onClose={() => asked.value === action && asked.set(undefined)}
    >
      <form onSubmit={submit}>
        <h2 id="dialog-title">
          <Text of={title} />
        </h2>
        {explain && (
          <p>
            <Text of={explain} />
          </p>
        )}
        {loses && (
          <Note tone="warn">
            <Text of={loses} />
          </Note>
        )}
        <FieldList fields={fields} />
        {problem && (
          <Note tone="bad">
            <Text of={problem} />
          </Note>
        )}
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            {isBusy ? 'Close, and let it go on' : 'Cancel'}
          </button>
          <button type="submit" class={loses ? 'danger' : 'main'} aria-disabled={isBusy}>
            {isBusy ? 'Working…' : verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
