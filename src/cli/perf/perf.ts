import { interruptibly } from './interrupt.js';
import { makePlan, type PerfOptions } from './plan.js';
import { formatReport } from './report.js';
import { runPlan } from './run.js';

export async function perf(options: PerfOptions): Promise<void> {
  const plan = makePlan(options);
  const report = await interruptibly((signal) => runPlan(plan, signal));
  console.log(options.json ? JSON.stringify(report, undefined, 2) : formatReport(report));
}
