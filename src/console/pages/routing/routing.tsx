import { path } from '../../api/client.js';
import type { RoutingMap } from '../../api/shapes.js';
import { useLive } from '../../api/use-live.js';
import { Card, Empty, Page } from '../../parts/layout.js';
import { Loaded } from '../../parts/loaded.js';
import { linkTo, usePlace } from '../../state/place.js';
import { MapDrawing } from './map.js';
import { OneVhost } from './one-vhost.js';
import { Tester, useTrial } from './tester.js';

const MAP_POLL_MS = 5000;

export function RoutingPage() {
  return (
    <Page title="Routing map">
      <OneVhost>{(vhost) => <MapAround vhost={vhost} />}</OneVhost>
    </Page>
  );
}

/** With no focus, it draws the whole vhost, or if that is too large, what surrounds the tested exchange. */
export function MapAround({
  vhost,
  focus,
}: {
  vhost: string;
  focus?: { queue?: string; exchange?: string };
}) {
  const source = path`vhosts/${vhost}/routing`;
  const { to } = usePlace().query;
  const trial = useTrial(vhost);
  const whole = useLive<RoutingMap>(source, focus, MAP_POLL_MS);
  const isNarrowed = !focus && whole.data?.truncated && trial?.data;
  const narrowed = useLive<RoutingMap>(isNarrowed ? source : undefined, { exchange: to }, MAP_POLL_MS);
  const draw = (map: RoutingMap) => {
    if (map.nodes.length === 0)
      return (
        <Empty>
          Nothing is bound yet, so only the default exchange leads to queues, by their names. Open an{' '}
          <a href={linkTo(['exchanges'])}>exchange</a> to add a binding.
        </Empty>
      );
    return (
      <>
        <MapDrawing vhost={vhost} map={map} trial={trial?.data} />
        <p class="aside">
          {map.truncated && (
            <strong>
              This is only a part. Test an exchange, or open the Routing view of a queue or an exchange, to
              see what is around it.{' '}
            </strong>
          )}
          Round boxes are exchanges. Dashed lines carry dead letters, and dotted ones what no binding matches.
          The default exchange also reaches each queue by its name.
        </p>
      </>
    );
  };
  return (
    <>
      {!focus?.queue && <Tester vhost={vhost} exchange={focus?.exchange} trial={trial} />}
      <Card title={focus ? 'The ways in and out' : undefined}>
        <Loaded live={isNarrowed ? narrowed : whole}>{draw}</Loaded>
      </Card>
    </>
  );
}
