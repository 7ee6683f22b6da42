import { counted } from "../ui/format";
import { Table } from "../ui/Table";

interface Fitted {
  features: string[];
  rms: number;
  skipped: number;
}

interface Clusters extends Fitted {
  type: "kmeans";
  centres: number[][];
  sizes: number[];
}

interface Line extends Fitted {
  type: "linear_regression";
  target: string;
  weights: number[];
  intercept: number;
}

export type Model = Clusters | Line;

const rounded = (value = 0) => Number(value.toPrecision(6));

export function ModelSummary({ model }: { model: Model }) {
  const measure = model.type === "kmeans" ? "anomaly score" : `error in ${model.target}`;
  return (
    <>
      <p className="muted">
        The typical {measure} is {rounded(model.rms)}. A few times that is a fair limit for an
        alarm.
        {model.skipped > 0 && ` Left out for a missing value: ${counted(model.skipped, "row")}.`}
      </p>
      {model.type === "kmeans" ? <Centres {...model} /> : <Weights {...model} />}
    </>
  );
}

function Centres({ features, centres, sizes }: Clusters) {
  return (
    <Table
      items={[...centres.keys()]}
      keyOf={(cluster) => cluster}
      columns={[
        { title: "Cluster", cell: (cluster) => cluster },
        ...features.map((feature, place) => ({
          title: `Centre: ${feature}`,
          number: true,
          cell: (cluster: number) => rounded(centres[cluster]?.[place]),
        })),
        { title: "Rows", number: true, cell: (cluster) => sizes[cluster]?.toLocaleString() },
      ]}
    />
  );
}

function Weights({ features, weights, intercept, target }: Line) {
  const terms = [
    { term: "With every feature at 0", value: intercept },
    ...features.map((feature, place) => ({
      term: `For each 1 of ${feature}, add`,
      value: weights[place],
    })),
  ];
  return (
    <Table
      items={terms}
      keyOf={({ term }) => term}
      columns={[
        { title: "Term", cell: ({ term }) => term },
        { title: `Predicted ${target}`, number: true, cell: ({ value }) => rounded(value) },
      ]}
    />
  );
}
