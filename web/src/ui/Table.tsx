import type { ReactNode } from "react";

export interface TableColumn<Item> {
  title: string;
  cell: (item: Item) => ReactNode;
  number?: boolean;
}

interface Props<Item> {
  columns: TableColumn<Item>[];
  items: Item[];
  keyOf: (item: Item, index: number) => string | number;
}

export function Table<Item>({ columns, items, keyOf }: Props<Item>) {
  const alignment = (column: TableColumn<Item>) => (column.number ? "number" : undefined);
  return (
    <div className="table-frame">
      <table className="table">
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} className={alignment(column)}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item, index) => (
            <tr key={keyOf(item, index)}>
              {columns.map((column) => (
                <td key={column.title} className={alignment(column)}>
                  {column.cell(item)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
