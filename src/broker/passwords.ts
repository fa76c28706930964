import { randomBytes, scrypt, timingSafeEqual } from 'node:crypto';

const KEY_SIZE = 32;

export interface PasswordHash {
  algorithm: 'scrypt';
  cost: number;
  salt: string;
  key: string;
}

function derive(password: Buffer, salt: string, cost: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    scrypt(password, Buffer.from(salt, 'base64'), KEY_SIZE, { cost }, (error, key) =>
      error ? reject(error) : resolve(key),
    );
  });
}

export async function hashPassword(password: Buffer, cost: number): Promise<PasswordHash> {
  const salt = randomBytes(16).toString('base64');
  return { algorithm: 'scrypt', cost, salt, key: (await derive(password, salt, cost)).toString('base64') };
}

export async function isPassword(password: Buffer, { salt, cost, key }: PasswordHash): Promise<boolean> {
  return timingSafeEqual(await derive(password, salt, cost), Buffer.from(key, 'base64'));
}
