import { Subject } from "../operations/cells";
import { Chart, MARGINS, type Period } from "../ui/Chart";
import { formatTime } from "../ui/format";
import type { Lane, Panel } from "./shapes";

interface Props {
  of: Panel;
  period: Period;
  onZoom: (period: Period) => void;
}

export function Key() {
  return (
    <ul className="plain row muted small key">
      {["limit", "in alarm", "action", "held back"].map((name) => (
        <li key={name} className="row">
          <i data-mark={name} /> {name}
        </li>
      ))}
    </ul>
  );
}

/** One rule and key: the values that it read, over what each version made of them. */
export function Timeline({ of: { rule, key, curves, lanes }, period, onZoom }: Props) {
  return (
    <section className="timeline" aria-label={[rule, key].join(" ").trim()}>
      <h3>
        <Subject name={rule} of={key} />
      </h3>
      {lanes.map((lane) => (
        <Track key={lane.version} of={lane} period={period} />
      ))}
      {curves.map(({ name, limits, ...points }) => (
        <Chart
          key={name}
          label={name}
          series={[{ label: name, ...points }]}
          height={150}
          period={period}
          limits={limits}
          onZoom={onZoom}
        />
      ))}
    </section>
  );
}

function Track({ of, period: [start, end] }: { of: Lane; period: Period }) {
  const share = (seconds: number) => `${(100 * seconds) / (end - start)}%`;
  const marks = (name: string, times: number[]) =>
    times.map((time) => (
      <i
        key={time}
        data-mark={name}
        title={formatTime(time * 1000)}
        style={{ left: share(time - start) }}
      />
    ));
  return (
    <div className="track" style={{ marginRight: MARGINS.right }}>
      <span className="muted small" style={{ width: MARGINS.left }}>
        {of.version}
      </span>
      <div>
        {of.spans.map(([from, to]) => (
          <i
            key={from}
            data-mark="in alarm"
            title={`${formatTime(from * 1000)} to ${formatTime(to * 1000)}`}
            style={{ left: share(from - start), width: share(to - from) }}
          />
        ))}
        {marks("action", of.sent)}
        {marks("held back", of.held)}
      </div>
    </div>
  );
}
