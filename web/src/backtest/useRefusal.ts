import { useState } from "react";
import { useAction } from "../api/useAction";

/** A refusal may name many steps, so it stays on the page. */
export function useRefusal<Arguments extends unknown[]>(
  action: (...given: Arguments) => Promise<unknown>,
) {
  const [error, setError] = useState<Error>();
  const attempt = useAction((...given: Arguments) => {
    setError(undefined);
    return action(...given).catch(setError);
  });
  return { ...attempt, error };
}
