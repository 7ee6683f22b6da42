import { useState } from "react";
import { toast } from "../ui/toasts";

/** For a button: `run` is busy until `action` ends, and shows its failure. */
export function useAction<Arguments extends unknown[]>(
  action: (...given: Arguments) => Promise<unknown>,
) {
  const [busy, setBusy] = useState(false);
  async function run(...given: Arguments) {
    setBusy(true);
    try {
      await action(...given);
    } catch (error) {
      toast((error as Error).message, "bad");
    } finally {
      setBusy(false);
    }
  }
  return { run, busy };
}

/** The same for a failure that is to stay on the page, as `error`. */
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
