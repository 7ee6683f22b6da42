import { useCallback, useEffect, useEffectEvent, useState } from "react";

export interface Loaded<Data> {
  /** The last answer, which stays while the next is on its way. */
  data?: Data;
  error?: Error;
  loading: boolean;
  reload: () => void;
}

interface Options {
  /** Ask again this many milliseconds after each answer, while the tab is in view. */
  every?: number;
  /** Wait this long first, so that typing makes one request. */
  after?: number;
}

export const EVERY_SECOND: Options = { every: 1000 };

/** Calls `load`, and again whenever `key` changes. An answer to an older key is dropped. */
export function useLoaded<Data>(
  load: (signal: AbortSignal) => Promise<Data>,
  key: unknown,
  { every, after = 0 }: Options = {},
): Loaded<Data> {
  const [state, setState] = useState<{ data?: Data; error?: Error; answered?: string }>({});
  const [round, setRound] = useState(0);
  const asked = JSON.stringify([key, round]);
  const latestLoad = useEffectEvent(load);

  useEffect(() => {
    const abort = new AbortController();
    let timer = setTimeout(ask, after);
    async function ask() {
      try {
        const data = await latestLoad(abort.signal);
        if (!abort.signal.aborted) setState({ data, answered: asked });
      } catch (error) {
        if (!abort.signal.aborted)
          setState(({ data }) => ({ data, error: error as Error, answered: asked }));
      }
      askLater();
    }
    function askLater() {
      if (every && !abort.signal.aborted)
        timer = setTimeout(() => (document.hidden ? askLater() : ask()), every);
    }
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  }, [asked, every, after]);

  const reload = useCallback(() => setRound((count) => count + 1), []);
  return { data: state.data, error: state.error, loading: state.answered !== asked, reload };
}
