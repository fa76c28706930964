import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import { messageOf } from '../../base/errors.js';
import { hasRole } from '../../broker/access/roles.js';
import { logOut, silentSince, token } from '../api/client.js';
import { useLive } from '../api/use-live.js';
import { ActionDialog } from '../forms/action.js';
import { Empty, Note, Page } from '../parts/layout.js';
import { Loaded } from '../parts/loaded.js';
import { Text, Time } from '../parts/text.js';
import { linkTo, usePlace } from '../state/place.js';
import { useShared } from '../state/shared.js';
import { useViewer, type Viewer, ViewerContext } from '../state/viewer.js';
import { Login } from './login.js';
import { Notices } from './notices.js';
import { findSection } from './sections.js';
import { Sidebar } from './sidebar.js';

const VIEWER_POLL_MS = 15_000;

export function App() {
  const session = useShared(token);
  return session ? <LoggedIn key={session} /> : <Login />;
}

function LoggedIn() {
  const user = useLive<Viewer['user']>('whoami', {}, VIEWER_POLL_MS);
  const vhosts = useLive<Viewer['vhosts']>('vhosts', { columns: 'name,permitted,tracing' }, VIEWER_POLL_MS);
  if (!user.data || !vhosts.data)
    return (
      <main class="login">
        <Loaded live={{ error: user.error ?? vhosts.error }}>{() => null}</Loaded>
        {user.error && (
          <button type="button" onClick={logOut}>
            Log out
          </button>
        )}
      </main>
    );
  return (
    <ViewerContext.Provider value={{ user: user.data, vhosts: vhosts.data }}>
      <Frame />
    </ViewerContext.Provider>
  );
}

function Frame() {
  const { parts, query } = usePlace();
  const silence = useShared(silentSince);
  const main = useRef<HTMLElement>(null);
  const page = JSON.stringify(parts);
  useEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [page]);
  useEffect(() => {
    addEventListener('keydown', searchOnSlash);
    return () => removeEventListener('keydown', searchOnSlash);
  }, []);
  return (
    <div class="frame">
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar />
      <main ref={main} tabIndex={-1} class={silence ? 'stack stale' : 'stack'}>
        {silence && (
          <Note tone="bad">
            <strong>The broker does not answer.</strong> What you see is from <Time of={silence.getTime()} />.
            The console keeps trying; check that the broker is running, and that you can reach it.
          </Note>
        )}
        <Content key={page + query.vhost} parts={parts} />
      </main>
      <ActionDialog />
      <Notices />
    </div>
  );
}

function Content({ parts: [id, ...rest] }: { parts: string[] }) {
  const { user } = useViewer();
  const [failure] = useErrorBoundary((error) => console.error(error));
  const section = findSection(id);
  if (failure)
    return (
      <Note tone="bad">
        This page could not be drawn: <Text of={messageOf(failure)} />. Reload it, or use the leveret command.
      </Note>
    );
  if (section && hasRole(user, section.role ?? 'management')) return <>{section.show(...rest)}</>;
  return (
    <Page title={section?.label ?? 'No such page'}>
      <Empty>
        {section ? `This page needs the ${section.role} tag.` : 'The link may be cut short.'} Go to the{' '}
        <a href={linkTo([])}>overview</a>.
      </Empty>
    </Page>
  );
}

function searchOnSlash(event: KeyboardEvent): void {
  if (event.key !== '/' || (event.target as Element).closest('input, textarea, select, dialog')) return;
  const search = document.querySelector<HTMLElement>('input[type=search]');
  if (search) event.preventDefault();
  search?.focus();
}
