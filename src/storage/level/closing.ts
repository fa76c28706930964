/** A handler for `catch` that closes what was being opened, so that its lock is freed, and throws the error on. */
export function closing(opened: { close(): Promise<void> }): (error: unknown) => Promise<never> {
  return (error) => opened.close().then(() => Promise.reject(error));
}
