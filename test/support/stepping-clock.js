// For `node --import`: each SIGUSR2 sets the process's wall clock back by an hour.
const now = Date.now;
let stepped = 0;
Date.now = () => now() + stepped;
process.on('SIGUSR2', () => {
  stepped -= 3_600_000;
});
