import { z } from 'zod';
import { isFromSession } from '../browser-sessions.js';
import { Caller } from '../caller.js';
import { logIn } from '../login.js';
import { LOGIN_FAILED } from '../refusals.js';
import { openRoute, Reply } from '../route.js';

const loginShape = z.object({ username: z.string(), password: z.string() });

export const sessionRoutes = [
  openRoute(
    'POST /api/session',
    {
      summary: "Log a browser in: sets a cookie, and gives the token for each request's X-CSRF-Token",
      body: loginShape,
      bodyLimit: 16 * 1024,
    },
    async ({ broker, sessions, raw, body }) => {
      const user = await logIn(broker, raw, body.username, Buffer.from(body.password));
      if (!user) return LOGIN_FAILED;
      new Caller(broker, user).requireRole('management');
      const { cookie, token } = sessions.open(user, raw);
      return new Reply(200, { csrf_token: token }, { 'set-cookie': cookie });
    },
  ),

  openRoute('DELETE /api/session', { summary: 'Log a browser out' }, ({ sessions, raw }) =>
    isFromSession(raw) ? new Reply(204, undefined, { 'set-cookie': sessions.close(raw) }) : LOGIN_FAILED,
  ),
];
