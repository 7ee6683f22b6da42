import { X } from "lucide-react";
import { useMemo, useRef, useState } from "react";
import { get } from "../api/client";
import type { Column, Row, RowTable } from "../api/shapes";
import { useStatus } from "../api/status";
import { EVERY_SECOND, useLoaded } from "../api/useLoaded";
import { IconButton } from "../ui/Button";
import { Chart } from "../ui/Chart";
import { formatCount } from "../ui/format";
import { Failure } from "../ui/Mistakes";
import { Card } from "../ui/Page";
import { keysOf, type Plotting, seriesOf, valuesOf } from "./series";

interface Props {
  name: string;
  columns: Column[];
  usual: Plotting;
  onRemove: () => void;
}

const KEPT_ROWS = 5000;
const FIRST_ROWS = 1000;
const ROWS_A_SECOND = 200;

/** It takes only the newest rows of each second, so a fast stream costs no more than a slow one. */
function useLatestRows(name: string) {
  const held = useRef({ cursor: 0, rows: [] as Row[], isSample: false });
  return useLoaded(
    async (signal) => {
      const { cursor, rows } = held.current;
      const query = `after=${cursor}&limit=${cursor ? ROWS_A_SECOND : FIRST_ROWS}`;
      const path = `streams/${encodeURIComponent(name)}/rows?${query}`;
      const news = await get<RowTable & { cursor: number; skipped: number }>(path, signal);
      if (news.cursor !== cursor)
        held.current = {
          cursor: news.cursor,
          rows: [...(news.cursor > cursor ? rows : []), ...news.rows].slice(-KEPT_ROWS),
          isSample: cursor > 0 && news.skipped > 0,
        };
      return held.current;
    },
    name,
    EVERY_SECOND,
  );
}

export function LiveChart({ name, columns, usual, onRemove }: Props) {
  const [plotting, setPlotting] = useState(usual);
  const rate = useStatus((state) => state.status?.nodes[name]?.rate ?? 0);
  const hasFinished = useStatus((state) => state.status?.state === "finished");
  const { data, error } = useLatestRows(name);
  const { series, count } = useMemo(() => seriesOf(data?.rows ?? [], plotting), [data, plotting]);
  const controls = (
    <>
      <select
        aria-label="Value"
        value={plotting.value}
        onChange={(event) => setPlotting({ ...plotting, value: event.target.value })}
      >
        {valuesOf(columns).map((each) => (
          <option key={each}>{each}</option>
        ))}
      </select>
      <select
        aria-label="A line for each"
        value={plotting.by}
        onChange={(event) => setPlotting({ ...plotting, by: event.target.value })}
      >
        <option value="">one line</option>
        {keysOf(columns).map((each) => (
          <option key={each} value={each}>
            by {each}
          </option>
        ))}
      </select>
      <IconButton icon={X} label={`Remove the chart of ${name}`} onClick={onRemove} />
    </>
  );
  const notes = [
    hasFinished ? "The run has finished" : `${formatCount(rate)} rows a second`,
    data?.isSample && "a sample is drawn",
    count > series.length && `${series.length} of ${formatCount(count)} lines`,
  ];
  return (
    <Card title={name} flush actions={controls}>
      {series.length ? (
        <Chart label={`${plotting.value} of ${name}`} series={series} />
      ) : (
        <div className="awaited muted">
          {error ? <Failure error={error} /> : "Waiting for rows"}
        </div>
      )}
      <p className="muted small footnote">{notes.filter(Boolean).join(" · ")}</p>
    </Card>
  );
}
