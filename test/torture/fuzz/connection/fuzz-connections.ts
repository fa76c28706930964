import { fault } from '../fault.js';
import { Random } from '../inputs/random.js';
import { Tally } from '../tally.js';
import { Bystander } from './bystander.js';
import { handshakeCase, sessionCase } from './cases.js';
import { Client } from './client.js';
import { anyPlan } from './declarations.js';
import { checkAndClear } from './leftovers.js';
import { Rig, TIMEOUT_MS } from './rig.js';

/** The cases of a round share queues and exchanges. Each round starts with an empty vhost. */
const ROUND = 200;
const AT_ONCE = 8;
const HANDSHAKE_EVERY = 10;

/** Runs `cases` connections. They overlap and follow the broker's answers, so a seed repeats closely, not exactly. */
export async function fuzzConnections(
  seed: number,
  cases: number,
  { answerMs = TIMEOUT_MS, cleanUpMs = TIMEOUT_MS } = {},
): Promise<Tally> {
  const tally = new Tally();
  const rig = await new Rig(answerMs).start();
  const running = new Set<number>();
  let round = 'before the first case';
  let failure: Error | undefined;
  const fail = (error: unknown, where = running.size > 0 ? `one of cases ${[...running]}` : round): void => {
    failure ??= fault(seed, `connections, ${where}`, error);
  };
  const onStray = (error: unknown) => fail(error);

  const runCase = async (index: number, play: (random: Random, client: Client) => Promise<void>) => {
    const random = new Random(seed, index);
    const client = new Client(rig.connect(), random, tally);
    running.add(index);
    await play(random, client).catch((error) => fail(error, `case ${index}`));
    running.delete(index);
  };
  const runRound = async (first: number, end: number) => {
    const plan = anyPlan(new Random(seed, -1 - first));
    const indexes = Array.from({ length: end - first }, (_, offset) => first + offset);
    const sessions = indexes.filter((index) => index % HANDSHAKE_EVERY !== 0);
    const work = async () => {
      while (sessions.length > 0 && !failure)
        await runCase(sessions.shift(), (random, client) => sessionCase(random, client, plan));
    };
    // A refused login takes a quarter of a second, so these all start at once.
    const handshakes = indexes.filter((index) => index % HANDSHAKE_EVERY === 0);
    await Promise.all([
      ...handshakes.map((index) => runCase(index, handshakeCase)),
      ...Array.from({ length: AT_ONCE }, work),
    ]);
  };

  rig.onError = onStray;
  process.on('uncaughtException', onStray).on('unhandledRejection', onStray);
  try {
    const bystander = new Bystander(await rig.open());
    await bystander.start();
    for (let first = 0; first < cases && !failure; first += ROUND) {
      const end = Math.min(first + ROUND, cases);
      round = `cases ${first} to ${end - 1}`;
      await Promise.all([runRound(first, end), bystander.work(() => running.size > 0).catch(onStray)]);
      if (!failure) await checkAndClear(rig, cleanUpMs);
    }
    tally.add('bystander round trips', bystander.roundTrips);
    tally.add('dead-lettered', rig.vhost.engine.traffic.deadLettered);
  } catch (error) {
    fail(error);
  }
  await rig.stop().catch(onStray);
  process.off('uncaughtException', onStray).off('unhandledRejection', onStray);
  if (failure) throw failure;
  return tally;
}
