import { argumentsWhere } from './queue-arguments.js';

export { MOST_PARTITIONS } from './queue-arguments.js';
export const STREAM_ARGUMENTS = argumentsWhere(({ types }) => !types.includes('classic'));
