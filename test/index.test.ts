import { execFile } from 'node:child_process';
import { readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { startBroker } from '../src/index.js';
import { openChannel, temporaryFolder, testBroker } from './support/broker.js';

test.each([
  [undefined, /either dataDir.*or ephemeral/],
  [{}, /either dataDir.*or ephemeral/],
  [{ dataDir: 'data', ephemeral: true }, /either dataDir.*or ephemeral/],
  [{ ephemeral: true, port: 1 }, /unknown option "port"/],
  [{ ephemeral: true, amqpPort: -1 }, /amqpPort must be a port/],
  [{ ephemeral: true, memoryBudget: 64 }, /memoryBudget must be a size of 1MiB or more/],
])('the options %j are refused', async (options, message) => {
  await expect(startBroker(options)).rejects.toMatchObject({
    code: 'INVALID_OPTION',
    message: expect.stringMatching(message),
  });
});

test('brokers in one process are separate', async () => {
  const [one, two] = await Promise.all([testBroker(), testBroker()]);
  await (await openChannel(one)).channel.assertQueue('work');
  await expect((await openChannel(two)).channel.checkQueue('work')).rejects.toThrow(/NOT_FOUND/);
});

test('it answers as localhost too', async () => {
  const { amqpPort } = await testBroker();
  const { connection } = await openChannel({ url: `amqp://localhost:${amqpPort}` });
  expect(connection.connection.serverProperties.product).toBe('Leveret');
});

test('a start that fails lets go of the folder and the ports', async () => {
  const dataDir = await temporaryFolder();
  const { httpPort } = await testBroker();
  await expect(testBroker({ dataDir, httpPort })).rejects.toMatchObject({ code: 'PORT_UNAVAILABLE' });
  await testBroker({ dataDir });
  await expect(testBroker({ dataDir })).rejects.toMatchObject({ code: 'DATA_DIR_LOCKED' });
});

test('a folder of another format is refused untouched', async () => {
  const dataDir = await temporaryFolder();
  await writeFile(join(dataDir, 'leveret-format'), '4\n');
  await expect(testBroker({ dataDir })).rejects.toThrow(
    /it has format "4", and this version of Leveret reads formats 1 to 3/,
  );
  expect(await readdir(dataDir)).toEqual(['leveret-format']);
});

test('close leaves no handle open and no file behind, whatever was going on', async () => {
  const script = `
    import { connect } from 'amqplib';
    import { connect as connectSocket } from 'node:net';
    import { startBroker } from './dist/index.js';
    const broker = await startBroker({ ephemeral: true, amqpPort: 0, httpPort: 0, memoryBudget: '1MiB' });
    const connection = await connect(broker.url);
    const closed = new Promise((resolve) => connection.on('close', resolve));
    const channel = await connection.createConfirmChannel();
    await channel.assertQueue('work', { messageTtl: 1e9, expires: 1e9 });
    for (let n = 0; n < 5000; n++) channel.sendToQueue('work', Buffer.alloc(1000), { persistent: n % 2 === 0 });
    await channel.waitForConfirms();
    await channel.get('work');
    const silent = [broker.amqpPort, broker.httpPort].map((port) => connectSocket(port, '127.0.0.1').on('error', () => {}).resume());
    await Promise.all(silent.map((socket) => new Promise((resolve) => socket.on('connect', resolve))));
    await broker.close();
    const timers = process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout');
    console.log(JSON.stringify({ code: (await closed).code, timers }));`;
  const folder = await temporaryFolder();
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], {
    env: { ...process.env, TMPDIR: folder },
    timeout: 30_000,
  });
  expect(JSON.parse(stdout)).toEqual({ code: 320, timers: [] });
  expect(await readdir(folder)).toEqual([]);
});
