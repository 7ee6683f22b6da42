import { useEffect, useEffectEvent, useRef } from "react";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import "./chart.css";
import { formatValue } from "./format";
import { colourOf, useTheme } from "./theme";

export interface Series {
  label: string;
  /** In seconds, and never falling. */
  times: number[];
  values: (number | null)[];
}

export type Period = [number, number];

interface Props {
  label: string;
  series: Series[];
  height?: number;
  period?: Period;
  /** Values to mark with a dashed line. */
  limits?: number[];
  onZoom?: (period: Period) => void;
}

export const MOST_SERIES = 6;
/** The room beside the plot, for what is to line up with it. */
export const MARGINS = { left: 64, right: 20 };
const FEW_POINTS = 40;
const LEAST_SECONDS = 10;

function aligned(series: Series[]): uPlot.AlignedData {
  const tables = series.map(({ times, values }): uPlot.AlignedData => [times, values]);
  return tables.length > 1 ? uPlot.join(tables) : (tables[0] ?? [[]]);
}

function spanOf(times: ArrayLike<number>): Period {
  const last = times[times.length - 1] ?? 0;
  return [Math.min(times[0] ?? 0, last - LEAST_SECONDS), last];
}

const isSparse = (values: ArrayLike<unknown> = []) =>
  Array.from(values).filter((value) => value != null).length <= FEW_POINTS;

function drawLimits(plot: uPlot, limits: number[]) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.strokeStyle = colourOf("--bad");
  ctx.lineWidth = devicePixelRatio;
  ctx.setLineDash([5 * devicePixelRatio, 4 * devicePixelRatio]);
  ctx.beginPath();
  for (const y of limits.map((limit) => plot.valToPos(limit, "y", true))) {
    ctx.moveTo(bbox.left, y);
    ctx.lineTo(bbox.left + bbox.width, y);
  }
  ctx.stroke();
  ctx.restore();
}

export function Chart({ label, series, height = 190, period, limits = [], onZoom }: Props) {
  const frame = useRef<HTMLElement>(null);
  const plot = useRef<uPlot>(null);
  const theme = useTheme();
  const shape = JSON.stringify([series.map((each) => each.label), period, limits, height, theme]);
  const zoom = useEffectEvent((chosen: Period) => onZoom?.(chosen));

  const made = useEffectEvent((element: HTMLElement) => {
    const rule = { stroke: colourOf("--line"), width: 1 };
    const axis = { stroke: colourOf("--muted"), grid: rule, ticks: rule };
    const font = `11px ${getComputedStyle(element).fontFamily}`;
    const options: uPlot.Options = {
      width: element.clientWidth,
      height,
      padding: [10, MARGINS.right, 0, 0],
      cursor: { y: false, drag: { x: !!onZoom, setScale: false } },
      axes: [
        { ...axis, font, size: 40, space: 90 },
        { ...axis, font, size: MARGINS.left, space: 22 },
      ],
      scales: {
        x: { range: (self) => period ?? spanOf(self.data[0]) },
        y: {
          range: (_, low, high) =>
            uPlot.rangeNum(Math.min(low, ...limits), Math.max(high, ...limits), 0.1, true),
        },
      },
      series: [
        { label: "at", value: "{YYYY}-{MM}-{DD} {HH}:{mm}:{ss}" },
        ...series.map(
          (each, index): uPlot.Series => ({
            label: each.label,
            stroke: colourOf(`--series-${(index % MOST_SERIES) + 1}`),
            width: 1.5,
            points: { show: (self, own) => isSparse(self.data[own]), size: 5 },
            value: (_, value) => (value == null ? "" : formatValue(value)),
          }),
        ),
      ],
      hooks: {
        draw: [(self) => drawLimits(self, limits)],
        setSelect: [
          (self) => {
            const { left, width } = self.select;
            if (width > 4) zoom([self.posToVal(left, "x"), self.posToVal(left + width, "x")]);
          },
        ],
      },
    };
    return new uPlot(options, aligned(series), element);
  });

  useEffect(() => {
    const element = frame.current;
    if (!element || !shape) return;
    const own = made(element);
    plot.current = own;
    const sizing = new ResizeObserver(() =>
      own.setSize({ width: element.clientWidth, height: own.height }),
    );
    sizing.observe(element);
    return () => {
      sizing.disconnect();
      own.destroy();
    };
  }, [shape]);

  useEffect(() => plot.current?.setData(aligned(series)), [series]);

  return <figure ref={frame} className="chart" aria-label={label} />;
}
