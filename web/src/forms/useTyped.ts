import { useState } from "react";

/**
 * Holds what is being typed, which may be more than the setting can: "1." or half a row.
 * It gives way when the setting changes for another reason, such as undo.
 */
export function useTyped<Typed>(
  value: unknown,
  onChange: (value: unknown) => void,
  read: (value: unknown) => Typed,
  write: (typed: Typed) => unknown,
) {
  const [held, setHeld] = useState<{ typed: Typed; written: string }>();
  const fingerprint = (setting: unknown) => JSON.stringify(setting ?? "");

  function type(typed: Typed) {
    const written = write(typed);
    setHeld({ typed, written: fingerprint(written) });
    if (fingerprint(written) !== fingerprint(value)) onChange(written);
  }

  return [held?.written === fingerprint(value) ? held.typed : read(value), type] as const;
}
