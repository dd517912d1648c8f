import { Table, VisuallyHidden } from '@mantine/core';
import { isValidElement, useLayoutEffect, useRef, useState, type ReactNode } from 'react';

import classes from './DataTable.module.css';

export interface Column<Row> {
  name: string;
  cell: (row: Row) => ReactNode;
  /** Shown instead of the name. With null, only screen readers get the name. */
  heading?: ReactNode;
  /** Columns without a width share the remaining space. */
  width?: number | string;
  right?: boolean;
  /** Wrap long text instead of truncating it. */
  wraps?: boolean;
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  keyOf: (row: Row) => string;
}

const MIN_SHARED_WIDTH = 170;
/** A column this narrow holds a checkbox or an icon. */
const ICON_WIDTH = 48;

function widthNeeded(widths: Column<never>['width'][]) {
  return widths.reduce<number>((sum, width) => sum + (typeof width === 'number' ? width : MIN_SHARED_WIDTH), 0);
}

/** How a column's cells are laid out in a stacked row. */
function shapeOf({ heading, width, wraps }: Column<never>) {
  if (typeof width === 'number' && width <= ICON_WIDTH && heading) return 'icon';
  if (heading === null) return 'unlabelled';
  return width === undefined || wraps ? 'wide' : 'narrow';
}

function useWidth() {
  const ref = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const element = ref.current as HTMLDivElement;
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    setWidth(element.clientWidth);
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}

/**
 * Columns keep their widths, so that nothing moves when the rows are refetched. Where they do not fit, each row's cells
 * are stacked under their columns' names. The roles are explicit, since some browsers drop them from a stacked table.
 */
export function DataTable<Row>({ label, columns, rows, keyOf }: Props<Row>) {
  const [ref, available] = useWidth();
  const isStacked = available > 0 && available < widthNeeded(columns.map(({ width }) => width));
  return (
    <div ref={ref} className={classes.container}>
      <Table role="table" layout="fixed" aria-label={label} className={isStacked ? classes.stacked : undefined}>
        <Table.Thead>
          <Table.Tr role="row">
            {columns.map(({ name, heading = name, width, right }) => (
              <Table.Th
                key={name}
                role="columnheader"
                w={isStacked ? undefined : width}
                ta={right ? 'right' : undefined}
                data-control={isValidElement(heading) || undefined}
              >
                {heading ?? <VisuallyHidden>{name}</VisuallyHidden>}
              </Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {rows.map((row) => (
            <Table.Tr key={keyOf(row)} role="row">
              {columns.map((column) => {
                const { name, cell, right, wraps } = column;
                const content = cell(row);
                return (
                  <Table.Td
                    key={name}
                    role="cell"
                    ta={right && !isStacked ? 'right' : undefined}
                    className={wraps ? 'wrap' : 'clip'}
                    title={typeof content === 'string' && !wraps ? content : undefined}
                    data-label={name}
                    data-shape={content == null ? 'empty' : shapeOf(column)}
                  >
                    {content ?? '–'}
                  </Table.Td>
                );
              })}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </div>
  );
}

/** A cell's second line. */
export function Aside({ children }: { children?: string | null }) {
  return children ? (
    <div className="clip" title={children} style={{ color: 'var(--mantine-color-dimmed)', fontSize: 12 }}>
      {children}
    </div>
  ) : null;
}
