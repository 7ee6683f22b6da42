import { createContext, use } from "react";
import type { Column } from "../api/shapes";
import type { Settings } from "../flow/model";
import type { FlowMistake, FlowReport } from "../flow/report";
import type { Path } from "./schema";

/** What a control may need to know beyond its own value. */
export interface Form {
  file: string;
  settings: Settings;
  setSettings: (settings: Settings) => void;
  /** The columns that come in by a port, by default the first. */
  columnsOf: (port?: string) => Column[];
  mistakes: FlowMistake[];
  report: FlowReport;
}

export const FormContext = createContext<Form | undefined>(undefined);

export const useForm = () => use(FormContext) as Form;

export const mistakesUnder = (mistakes: FlowMistake[], path: Path) =>
  mistakes.filter(({ field }) => path.every((part, depth) => field?.[depth] === part));
