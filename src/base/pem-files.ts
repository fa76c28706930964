import { readFile } from 'node:fs/promises';

type Part = 'ca' | 'cert' | 'key';

/** Reads the TLS files of an outgoing connection, each of which is optional. */
export async function readPemFiles(
  paths: Record<Part, string | null | undefined>,
): Promise<Record<Part, Buffer | undefined>> {
  const [ca, cert, key] = await Promise.all(
    [paths.ca, paths.cert, paths.key].map((path) => (path ? readFile(path) : undefined)),
  );
  return { ca, cert, key };
}
