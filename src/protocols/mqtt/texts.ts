/** Characters on which a client may disconnect (MQTT 5, section 5.4.9). Mosquitto's do, at each redelivery. */
const DISALLOWED = /[\p{Cc}\p{Noncharacter_Code_Point}]/gu;

export const LONGEST_STRING = 0xffff;

export function hasDisallowed(text: string): boolean {
  return text.search(DISALLOWED) >= 0;
}

export function withoutDisallowed(text: string, substitute = '\ufffd'): string {
  return text.replace(DISALLOWED, substitute);
}

/** The text with disallowed characters replaced, or undefined if it is too long for a packet. */
export function sendable(text: string | undefined): string | undefined {
  const allowed = text && withoutDisallowed(text);
  return allowed && Buffer.byteLength(allowed) > LONGEST_STRING ? undefined : allowed;
}
