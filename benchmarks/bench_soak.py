"""
Five minutes of wrk with 64 connections on loopback against one worker, with 100 made-up patients
for each shipped model in turn. Memory is the worker's resident size, read every second; growth is
its peak less its size after the first 30 s. Then, with two workers, one is killed with SIGKILL
while a client keeps asking, each time on a new connection.
"""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import httpx2 as httpx
import psutil

import prognosa
from benchmarks.harness import Row
from benchmarks.service import load, predictions, serving

SECONDS = 300


def _soak(requests):
    with serving() as service, ThreadPoolExecutor() as pool:
        worker, megabytes = psutil.Process(service.process.pid), []
        running = pool.submit(load, service.url, requests, SECONDS, connections=64)
        while not running.done():
            megabytes.append(worker.memory_info().rss / 1e6)
            time.sleep(1)
    yield Row("Predictions in five minutes", running.result().requests, "")
    yield Row("Requests that failed", running.result().errors, "", at_most=0)
    yield Row("Memory after 30 s", megabytes[30], "MB")
    yield Row("Growth of memory after that", max(megabytes[30:]) - megabytes[30], "MB", at_most=2)


def _killed_worker(path, patient):
    with serving("--no-access-log", workers=2) as service:
        os.kill(service.workers()[0], signal.SIGKILL)
        start, statuses = time.perf_counter(), []
        with httpx.Client(headers={"Connection": "close"}, trust_env=False) as client:
            while len(service.workers()) < 3 and time.perf_counter() < start + 30:
                statuses.append(client.post(service.url + path, json=patient).status_code)
        yield Row("A killed worker is replaced after", time.perf_counter() - start, at_most=10)
    yield Row("Predictions answered meanwhile", statuses.count(200), "", at_least=len(statuses))


def run(seed):
    random = Random(seed)
    models = prognosa.load_models().values()
    requests = [request for model in models for request in predictions(model, 100, random)]
    random.shuffle(requests)
    yield from _soak(requests)
    yield from _killed_worker(*requests[0])
