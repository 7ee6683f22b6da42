import "./forms.css";
import type { ComponentType } from "react";
import { BracketInput } from "../builders/BracketInput";
import { ConditionInput } from "../builders/ConditionInput";
import { PatternBuilder } from "../builders/PatternBuilder";
import { ScheduleInput } from "../builders/ScheduleInput";
import { SummaryInput } from "../builders/SummaryInput";
import { isObject } from "../flow/model";
import { DeclaredColumns } from "./DeclaredColumns";
import { ExpressionInput } from "./ExpressionInput";
import { Fields } from "./Fields";
import { ListInput, PairsInput } from "./lists";
import { ColumnPicker, ColumnsPicker, NamePicker, TypePicker } from "./pickers";
import { Checkbox, Choice, DurationInput, JsonInput, NumberInput, TextInput } from "./plain";
import { type ControlProps, isSet, type Schema } from "./schema";
import { SecretInput, TemplateInput } from "./texts";

const WIDGETS: Record<string, ComponentType<ControlProps>> = {
  bracket: BracketInput,
  column: ColumnPicker,
  columns: ColumnsPicker,
  condition: ConditionInput,
  cron: ScheduleInput,
  "declared-columns": DeclaredColumns,
  device: NamePicker,
  duration: DurationInput,
  expression: ExpressionInput,
  json: JsonInput,
  method: NamePicker,
  pattern: PatternBuilder,
  "rule-template": NamePicker,
  secret: SecretInput,
  sql: ExpressionInput,
  stream: NamePicker,
  summary: SummaryInput,
  template: TemplateInput,
  type: TypePicker,
};

const TYPES: Record<string, ComponentType<ControlProps>> = {
  array: ListInput,
  boolean: Checkbox,
  integer: NumberInput,
  number: NumberInput,
  object: PairsInput,
  string: TextInput,
};

/** Whether a control shows the mistakes of each of its parts beside that part. */
export const hasParts = (schema: Schema) =>
  Boolean(schema.properties) || (schema.type === "array" && schema["x-widget"] !== "columns");

function Group({ schema, path, value, onChange }: ControlProps) {
  return (
    <div className="stack nested">
      <Fields
        schema={schema}
        path={path}
        value={isObject(value) ? value : {}}
        onChange={onChange}
      />
    </div>
  );
}

export function Control(props: ControlProps) {
  const { schema, value } = props;
  // Some tables have a short form, such as one number, which only JSON can show.
  if (schema.type === "object" && isSet(value) && !isObject(value)) return <JsonInput {...props} />;
  const byShape = schema.enum ? Choice : schema.properties ? Group : TYPES[schema.type ?? ""];
  const Chosen = WIDGETS[schema["x-widget"] ?? ""] ?? byShape ?? JsonInput;
  return <Chosen {...props} />;
}
