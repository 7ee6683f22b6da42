import { isNumeric } from "../api/shapes";
import { formatValue } from "./format";

interface Props {
  columns: { name: string; type?: string }[];
  rows: Record<string, unknown>[];
}

/** A stream's rows, under their columns' names and types. */
export function Rows({ columns, rows }: Props) {
  const alignment = (type = "") => (isNumeric(type) ? "number" : "");
  return (
    <div className="table-frame">
      <table className="table rows">
        <thead>
          <tr>
            {columns.map(({ name, type }) => (
              <th key={name} className={alignment(type)}>
                {name} <span className="type">{type}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {columns.map(({ name, type }) => (
                <td
                  key={name}
                  className={`clipped ${alignment(type)} ${row[name] == null ? "muted" : ""}`}
                >
                  {formatValue(row[name])}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
