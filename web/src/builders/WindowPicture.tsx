import { useLoaded } from "../api/useLoaded";
import type { NodeType } from "../flow/catalogue";
import type { Settings } from "../flow/model";
import { type SampleRow, type Sketch, sketchBracket, sketchFixed } from "./sketches";

const WIDTH = 290;
const LANE = 14;
const TOP = 40;
const MOST_LANES = 10;

const SKETCHERS: Record<
  string,
  (settings: Settings, signal: AbortSignal) => Promise<Sketch | undefined>
> = {
  window: async (settings) => sketchFixed(settings),
  bracket_window: sketchBracket,
};

export function WindowPicture({ type, settings }: { type: NodeType; settings: Settings }) {
  const sketcher = SKETCHERS[type.type];
  const { data, error } = useLoaded(
    async (signal) => sketcher?.(settings, signal),
    sketcher && settings,
    { after: 150 },
  );
  if (!sketcher) return null;
  return (
    <figure className="picture window-picture" aria-label="What the window does">
      {data && !error ? (
        <Timeline sketch={data} />
      ) : (
        <figcaption>
          Give the window its lengths, and see here what it does to sample rows.
        </figcaption>
      )}
    </figure>
  );
}

function mark(seconds: number): string {
  const [unit, length] = (
    [
      ["d", 86400],
      ["h", 3600],
      ["min", 60],
    ] as const
  ).find(([, each]) => seconds >= each && seconds % each === 0) ?? ["s", 1];
  return `${+(seconds / length).toFixed(3)} ${unit}`;
}

function Timeline({ sketch: { rows, reports, tick, moves, remark } }: { sketch: Sketch }) {
  const shown = reports.slice(0, MOST_LANES);
  const end = Math.max(3 * tick, ...shown.map(({ second }) => second));
  const x = (second: number) => 8 + (Math.max(0, second) / end) * (WIDTH - 16);
  const height = TOP + shown.length * LANE;
  const steps =
    moves && end / moves <= 40
      ? Array.from({ length: Math.floor(end / moves) }, (_, index) => (index + 1) * moves)
      : [];
  const bead = ({ second, key }: SampleRow, y: number) => (
    <rect
      key={second}
      className="bead"
      x={x(second) - 3.5}
      y={y - 3.5}
      width={7}
      height={7}
      rx={key === "a" ? 4 : 0}
    />
  );
  return (
    <>
      <svg
        viewBox={`0 0 ${WIDTH} ${height}`}
        role="img"
        aria-label={`${rows.length} rows give ${reports.length} results`}
      >
        {[0, 1, 2, 3].map((index) => (
          <text
            key={index}
            x={x(index * tick)}
            y={9}
            textAnchor={["start", "middle", "middle", "end"][index] as "start"}
          >
            {index ? mark(index * tick) : "0"}
          </text>
        ))}
        {steps.map((second) => (
          <line key={second} className="move" x1={x(second)} x2={x(second)} y1={14} y2={height} />
        ))}
        <line className="axis" x1={0} x2={WIDTH} y1={22} y2={22} />
        <g className="given">{rows.map((row) => bead(row, 22))}</g>
        {shown.map(({ second, members, span }, lane) => {
          const y = TOP + lane * LANE + 4;
          const held = members.flatMap((index) => rows[index] ?? []);
          const times = held.map((row) => x(row.second));
          const [from, to] = span
            ? (span.map(x) as [number, number])
            : [Math.min(...times) - 6, Math.max(...times) + 6];
          return (
            <g key={lane} className="lane">
              <title>{`At ${mark(second)}: a result over ${held.length} rows`}</title>
              {held.length > 0 && (
                <line className="axis" x1={to} x2={Math.max(to, x(second))} y1={y} y2={y} />
              )}
              {held.length > 0 && (
                <rect className="extent" x={from} y={y - 6} width={to - from} height={12} rx={6} />
              )}
              {held.map((row) => bead(row, y))}
              <path className="result" d={`M${x(second) + 1} ${y - 5}l7 5l-7 5z`} />
            </g>
          );
        })}
      </svg>
      <figcaption>
        <span>
          <i className="extent" />
          rows that a result covers
        </span>
        {steps.length > 0 && (
          <span>
            <i className="move" />
            the content moves
          </span>
        )}
        <span>
          <i className="result" />
          the result comes
        </span>
        {remark && <span>{remark}</span>}
        {reports.length > shown.length && (
          <span>
            The first {shown.length} of {reports.length} results.
          </span>
        )}
      </figcaption>
    </>
  );
}
