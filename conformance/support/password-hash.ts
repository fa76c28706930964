import { createHash, randomBytes } from 'node:crypto';

const SALT_BYTES = 4;

/** The two fields by which RabbitMQ holds a password. */
export function hashedPassword(password: string, algorithm = 'sha256', salt = randomBytes(SALT_BYTES)) {
  const digest = createHash(algorithm).update(salt).update(password).digest();
  return {
    password_hash: Buffer.concat([salt, digest]).toString('base64'),
    hashing_algorithm: `rabbit_password_hashing_${algorithm}`,
  };
}

export const saltOf = (hash: string) => Buffer.from(hash, 'base64').subarray(0, SALT_BYTES);
