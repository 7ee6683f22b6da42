import { History, LoaderCircle, RotateCw } from "lucide-react";
import { useState } from "react";
import { failedWith, post } from "../api/client";
import { useLoaded } from "../api/useLoaded";
import { draft } from "../project/documents";
import { Button } from "../ui/Button";
import { Empty } from "../ui/Empty";
import { Failure } from "../ui/Mistakes";
import { Findings } from "./Findings";
import { PeriodField, startOf } from "./PeriodField";
import { type Files, StandIns } from "./StandIns";
import type { Outcome } from "./shapes";

export function Past() {
  const [length, setLength] = useState(0);
  const [inputs, setInputs] = useState<Files>({});
  const { data, error, loading, reload } = useLoaded(
    (signal) => post<Outcome>("backtest", { ...draft(), since: startOf(length), inputs }, signal),
    [length, inputs],
  );
  return (
    <>
      <div className="row wrap baseline">
        <PeriodField length={length} onChange={setLength} />
        <StandIns usual="its history" value={inputs} onChange={setInputs} />
        <Button icon={RotateCw} busy={loading} onClick={reload}>
          Run again
        </Button>
      </div>
      <Answer outcome={data} error={error} />
    </>
  );
}

function Answer({ outcome, error }: { outcome?: Outcome; error?: Error }) {
  if (failedWith(error, "no-rules"))
    return (
      <Empty icon={History} title="There is no rule to try">
        Add an alarm or a policy, and see here when it would have fired.
      </Empty>
    );
  if (error) return <Failure error={error} />;
  if (!outcome) return <Empty icon={LoaderCircle} title="Going through the past…" />;
  if (!outcome.period)
    return (
      <Empty icon={History} title="There are no rows in this period">
        History begins with the first deploy. To go further back, put an export in the project's
        folder and choose it above.
      </Empty>
    );
  return <Findings key={outcome.period.join()} of={outcome} period={outcome.period} />;
}
