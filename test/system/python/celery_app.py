"""A Celery app on AMQP_URL. Run as a script, it sends the tasks and prints when each one ran, as JSON."""

import json
import os
import sys
import time

from celery import Celery

NAME = os.environ["APP_NAME"]

app = Celery("celery_app", broker=os.environ["AMQP_URL"], backend="rpc://")
app.conf.update(
    task_default_queue=NAME,
    control_exchange=NAME,
    result_expires=120,
    worker_prefetch_multiplier=1,
)


@app.task(name="now")
def now():
    return time.time()


if __name__ == "__main__":
    count, countdown = map(int, sys.argv[1:])
    # Once this has run the worker is up, so its start-up does not eat into the countdown.
    now.delay().get(timeout=30)
    due = time.time() + countdown
    waiting = [now.apply_async(countdown=countdown) for _ in range(count)]
    immediate = now.delay().get(timeout=30)
    print(json.dumps({"due": due, "immediate": immediate, "countdown": [r.get(timeout=30) for r in waiting]}))
