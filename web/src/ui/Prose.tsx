/** A message from the server, with what it has in backticks set as code. */
export function Prose({ text }: { text: string }) {
  const parts = (text.charAt(0).toUpperCase() + text.slice(1)).split(/`([^`]*)`/);
  return parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}
