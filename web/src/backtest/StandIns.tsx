import { get, post } from "../api/client";
import { useLoaded } from "../api/useLoaded";
import { draft } from "../project/documents";
import { Field } from "../ui/Field";

export type Files = Record<string, string>;

interface Props {
  /** What an input reads when it is given no file. */
  usual: string;
  value: Files;
  onChange: (files: Files) => void;
}

const MOST_INPUTS = 8;

/** Lets a file of the project take the place of each live input. */
export function StandIns({ usual, value, onChange }: Props) {
  const { data } = useLoaded(async (signal) => {
    const [{ files }, { streams }] = await Promise.all([
      get<{ files: { path: string; kind: string }[] }>("files", signal),
      post<{ streams: Record<string, { input: boolean; nature: string }> }>(
        "check",
        draft(),
        signal,
      ),
    ]);
    const live = Object.entries(streams).filter(([, each]) => each.input && each.nature === "live");
    return {
      paths: files.filter(({ kind }) => kind === "data").map(({ path }) => path),
      inputs: live.map(([name]) => name).slice(0, MOST_INPUTS),
    };
  }, "inputs");
  function choose(name: string, path: string) {
    const { [name]: _, ...others } = value;
    onChange(path ? { ...others, [name]: path } : others);
  }
  if (!data?.paths.length) return null;
  return data.inputs.map((name) => (
    <Field key={name} label={`Read ${name} from`}>
      <select value={value[name] ?? ""} onChange={(event) => choose(name, event.target.value)}>
        <option value="">{usual}</option>
        {data.paths.map((path) => (
          <option key={path}>{path}</option>
        ))}
      </select>
    </Field>
  ));
}
