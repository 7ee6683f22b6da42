import { BrainCircuit } from "lucide-react";
import { useState } from "react";
import { post } from "../api/client";
import { useRefusal } from "../api/useAction";
import { Button } from "../ui/Button";
import { counted } from "../ui/format";
import { Failure } from "../ui/Mistakes";
import { Notice } from "../ui/Notice";
import { Card } from "../ui/Page";
import { type Model, ModelSummary } from "./ModelSummary";
import { PeriodField, startOf } from "./PeriodField";

interface Trained {
  rows: number;
  models: { name: string; file: string; parameters: Model }[];
}

export function Models() {
  const [length, setLength] = useState(0);
  const [trained, setTrained] = useState<Trained>();
  const { run, busy, error } = useRefusal(async () => {
    setTrained(undefined);
    setTrained(await post<Trained>("train", { since: startOf(length) }));
  });
  return (
    <>
      <Card title="Train">
        <p className="muted">
          Trains each model on its file, or on the history of its live input, and replaces the
          model's file. What runs goes on with the old model until the next deploy or restart.
        </p>
        <div className="row baseline">
          <PeriodField length={length} onChange={setLength} />
          <Button look="primary" icon={BrainCircuit} busy={busy} onClick={() => run()}>
            Train the models
          </Button>
        </div>
        <Failure error={error} />
        {trained && (
          <Notice tone="good">
            Trained on {counted(trained.rows, "row")}. A backtest now uses the new{" "}
            {trained.models.length > 1 ? "models" : "model"}.
          </Notice>
        )}
      </Card>
      {trained?.models.map(({ name, file, parameters }) => (
        <Card key={name} title={name} actions={<span className="mono muted">{file}</span>}>
          <ModelSummary model={parameters} />
        </Card>
      ))}
    </>
  );
}
