import { ActionIcon, Tooltip } from '@mantine/core';
import { useElementSize } from '@mantine/hooks';
import { LocateFixed, Maximize, ZoomIn, ZoomOut, type LucideIcon } from 'lucide-react';
import { useEffectEvent, useLayoutEffect, useRef, useState, type PointerEvent, type ReactNode } from 'react';

import type { Box } from './blocks';
import classes from './Graph.module.css';
import type { Item, Layout } from './layout';

// Until the user zooms, the graph shrinks to fit only down to this scale, at which its text is still legible.
const MIN_AUTO_SCALE = 0.85;
const MIN_SCALE = 0.2;
const MAX_SCALE = 1.5;
// A graph with more items than this renders only those within OVERSCAN pixels of the viewport.
const VIRTUALIZE_ABOVE = 300;
const OVERSCAN = 400;

interface Props {
  layout: Layout;
  label?: string;
  /** What to bring into view: at first, when `focusKey` changes, and on request. */
  focus?: () => Box | undefined;
  focusKey?: string;
  children: (item: Item) => ReactNode;
}

const styleOf = ({ x, y, width, height }: Box) => ({ left: x, top: y, width, height });
const clamp = (value: number, min: number, max: number) => Math.max(min, Math.min(value, max));

/** The graph scrolls as a page does, so the wheel, the arrow keys and Tab all work as usual. */
export function Canvas({ layout, label = 'Graph', focus, focusKey, children }: Props) {
  const { ref: frame, width, height } = useElementSize();
  const view = useRef<HTMLDivElement>(null);
  const [zoom, setZoom] = useState<number>();
  const [corner, setCorner] = useState({ x: 0, y: 0 });
  const scale = zoom ?? clamp((width - 16) / layout.width, MIN_AUTO_SCALE, 1);

  function show(box: Box | undefined, always: boolean) {
    const element = view.current;
    if (!element) return;
    const { x, y, ...size } = box ?? { x: layout.axis, y: 0, width: 0, height: 0 };
    const place = (from: number, length: number, offset: number, viewportSize: number) =>
      !always && from * scale >= offset && (from + length) * scale <= offset + viewportSize
        ? offset
        : (from + length / 2) * scale - viewportSize / 2;
    element.scrollTo(
      place(x, size.width, element.scrollLeft, element.clientWidth),
      place(y, size.height, element.scrollTop, element.clientHeight),
    );
  }

  // Once the user has scrolled, only a new selection scrolls the view automatically.
  const isMoved = useRef(false);
  const follow = useEffectEvent(() => {
    if (!isMoved.current) show(focus?.(), !focus);
  });
  useLayoutEffect(() => {
    if (focusKey) isMoved.current = false;
  }, [focusKey]);
  useLayoutEffect(() => follow(), [focusKey, layout, width, height]);

  const middle = useRef<Box>(undefined);
  const keepMiddle = useEffectEvent(() => middle.current && show(middle.current, true));
  useLayoutEffect(() => void keepMiddle(), [zoom]);
  function zoomTo(wanted: number) {
    const { scrollLeft = 0, scrollTop = 0 } = view.current ?? {};
    const x = layout.width * scale < width ? layout.width / 2 : (scrollLeft + width / 2) / scale;
    middle.current = { x, y: scrollTop && (scrollTop + height / 2) / scale, width: 0, height: 0 };
    setZoom(clamp(wanted, MIN_SCALE, MAX_SCALE));
  }

  function drag(event: PointerEvent<HTMLElement>) {
    const isOnBackground = event.target instanceof Element && !event.target.closest('button, a, input');
    if (event.buttons === 1 && event.pointerType === 'mouse' && isOnBackground) {
      event.currentTarget.scrollBy(-event.movementX, -event.movementY);
    }
  }

  const isLarge = layout.items.length > VIRTUALIZE_ABOVE;
  const isNear = (box: Box) =>
    !isLarge ||
    ((box.x + box.width) * scale > corner.x - OVERSCAN &&
      box.x * scale < corner.x + width + OVERSCAN &&
      (box.y + box.height) * scale > corner.y - OVERSCAN &&
      box.y * scale < corner.y + height + OVERSCAN);
  const edges = layout.edges.filter(isNear);
  const paths = (isTaken: boolean) => edges.flatMap((edge) => (edge.isTaken === isTaken ? edge.path : [])).join('');
  const moved = () => void (isMoved.current = true);

  return (
    <div ref={frame} className={classes.canvas} onWheel={moved} onPointerDown={moved} onKeyDown={moved}>
      <div
        ref={view}
        className={classes.view}
        role="group"
        aria-label={label}
        tabIndex={0}
        onPointerMove={drag}
        onScroll={({ currentTarget }) => setCorner({ x: currentTarget.scrollLeft, y: currentTarget.scrollTop })}
      >
        <div className={classes.sheet} style={{ width: layout.width * scale, height: layout.height * scale }}>
          <div style={{ transform: `scale(${scale})` }}>
            {layout.frames.filter(isNear).map((box) => (
              <div key={`${box.x} ${box.y}`} className={classes.frame} style={styleOf(box)} />
            ))}
            <svg className={classes.edges} aria-hidden>
              <path d={paths(false)} />
              <path d={paths(true)} className={classes.taken} />
            </svg>
            {layout.items.filter(isNear).map((placed) => (
              <div key={placed.item.key} className={classes.item} style={styleOf(placed)}>
                {children(placed.item)}
              </div>
            ))}
          </div>
        </div>
      </div>
      <ActionIcon.Group className={classes.tools}>
        {focus && (
          <Tool
            label="Go to where the run is"
            Icon={LocateFixed}
            onClick={() => {
              isMoved.current = false;
              show(focus(), true);
            }}
          />
        )}
        <Tool label="Zoom out" Icon={ZoomOut} onClick={() => zoomTo(scale / 1.25)} />
        <Tool label="Zoom in" Icon={ZoomIn} onClick={() => zoomTo(scale * 1.25)} />
        <Tool
          label="Fit the graph"
          Icon={Maximize}
          onClick={() => zoomTo(Math.min(1, (width - 16) / layout.width, (height - 2) / layout.height))}
        />
      </ActionIcon.Group>
    </div>
  );
}

function Tool({ label, Icon, onClick }: { label: string; Icon: LucideIcon; onClick: () => void }) {
  return (
    <Tooltip label={label}>
      <ActionIcon variant="default" aria-label={label} onClick={onClick}>
        <Icon size={15} aria-hidden />
      </ActionIcon>
    </Tooltip>
  );
}
