import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { hasRole, type Role } from '../../broker/access/roles.js';
import type { User, Vhost } from '../api/shapes.js';
import { useScope } from './place.js';

export const NO_VHOST = 'You may use no vhost yet. Ask an administrator for permissions.';

/** Who is logged in, and the vhosts that they may see. */
export interface Viewer {
  user: Pick<User, 'name' | 'tags'>;
  vhosts: Pick<Vhost, 'name' | 'permitted' | 'tracing'>[];
}

export const ViewerContext = createContext<Viewer>({ user: { name: '', tags: [] }, vhosts: [] });

export function useViewer(): Viewer {
  return useContext(ViewerContext);
}

export function useRole(role: Role): boolean {
  return hasRole(useViewer().user, role);
}

/**
 * The vhosts in which the user may add something. None if the chosen vhost is not among them, since a
 * form would then start on another than the page shows.
 */
export function useOwnVhosts(needsPermissions = true): string[] {
  const scope = useScope();
  const names = useViewer().vhosts.flatMap(({ name, permitted }) =>
    permitted || !needsPermissions ? name : [],
  );
  return !scope || names.includes(scope) ? names : [];
}
