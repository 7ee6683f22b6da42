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
