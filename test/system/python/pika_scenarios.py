"""Runs the scenario named in the first argument against AMQP_URL, and prints what it saw as JSON."""

import datetime
import decimal
import json
import os
import sys
import time

import pika
from pika.exceptions import AMQPConnectionError, ChannelClosedByBroker, NackError, UnroutableError


def connect(heartbeat=None):
    parameters = pika.URLParameters(os.environ["AMQP_URL"])
    parameters.heartbeat = heartbeat
    return pika.BlockingConnection(parameters)


def declare(channel, **arguments):
    return channel.queue_declare("", exclusive=True, arguments=arguments).method.queue


def drain(channel, queue):
    bodies = []
    while (body := channel.basic_get(queue, auto_ack=True)[2]) is not None:
        bodies.append(body.decode())
    return bodies


def confirms(channel):
    queue = declare(channel, **{"x-max-length": 2, "x-overflow": "reject-publish"})
    channel.confirm_delivery()
    answers = []
    for body in "123":
        try:
            channel.basic_publish("", queue, body, pika.BasicProperties(delivery_mode=2))
            answers.append("ack")
        except NackError:
            answers.append("nack")
    return {"answers": answers, "queued": drain(channel, queue)}


def mandatory(channel):
    channel.confirm_delivery()
    try:
        channel.basic_publish("amq.direct", "pika-nowhere", "lost", mandatory=True)
    except UnroutableError as error:
        return [[m.method.reply_code, m.method.reply_text, m.body.decode()] for m in error.messages]


def transactions(channel):
    queue = declare(channel)
    observer = channel.connection.channel()
    channel.tx_select()
    channel.basic_publish("", queue, "rolled back")
    channel.tx_rollback()
    channel.basic_publish("", queue, "committed")
    before = drain(observer, queue)
    channel.tx_commit()
    return {"before": before, "after": drain(observer, queue)}


def consume(channel):
    queue = declare(channel)
    for body in "123":
        channel.basic_publish("", queue, body)
    channel.basic_qos(prefetch_count=1)
    seen = []

    def on_message(_channel, method, _properties, body):
        seen.append([body.decode(), method.redelivered])
        if body == b"2" and not method.redelivered:
            channel.basic_nack(method.delivery_tag)
        else:
            channel.basic_ack(method.delivery_tag)
        if body == b"3":
            channel.stop_consuming()

    channel.basic_consume(queue, on_message)
    channel.start_consuming()
    channel.close()
    return {"seen": seen, "left": drain(channel.connection.channel(), queue)}


def headers(channel):
    sent = {
        "text": "snow \u2603",
        "bytes": b"\x00\xff",
        "bool": True,
        "int": -7,
        "long": 2**40,
        "decimal": decimal.Decimal("3.14"),
        "time": datetime.datetime(2024, 2, 29, 12, 30),
        "table": {"inner": {"n": 1}},
        "array": [1, "two", [None]],
        "void": None,
    }
    queue = declare(channel)
    # Routing by a header makes the broker read the table, and not only pass it on.
    channel.queue_bind(queue, "amq.headers", arguments={"to": queue})
    sent["to"] = queue
    channel.confirm_delivery()
    channel.basic_publish("amq.headers", "", "body", pika.BasicProperties(headers=sent), mandatory=True)
    received = channel.basic_get(queue, auto_ack=True)[1].headers
    return {name: received[name] == value for name, value in sent.items()}


def channel_error(channel):
    try:
        channel.queue_declare("pika-missing", passive=True)
    except ChannelClosedByBroker as error:
        return {"code": error.reply_code, "connectionUsable": channel.connection.channel().is_open}


def heartbeat(_channel):
    def is_usable(connection):
        try:
            return connection.channel().is_open
        except AMQPConnectionError:
            return False

    # pika sends heartbeats only while it is given time to, so the neglected one falls silent.
    tended, neglected = connect(heartbeat=2), connect(heartbeat=2)
    end = time.monotonic() + 10
    while time.monotonic() < end:
        tended.sleep(0.5)
    return {"tended": is_usable(tended), "neglected": is_usable(neglected)}


if __name__ == "__main__":
    with connect() as main_connection:
        print(json.dumps(globals()[sys.argv[1]](main_connection.channel())))
