"""The results, as rows of a Markdown table."""
import statistics

UNITS = {"µs": 1e-6, "ms": 1e-3, "s": 1, "MB/s": 1e6, "KiB": 2**10, "MiB": 2**20, "": 1}


def p50(samples):
    return {name: statistics.median(values) for name, values in samples.items()}


def _number(value):
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _judge(value, limit, is_met, bound, unit):
    return f"{_number(value)}{unit} ({bound} {limit:g}){'' if is_met else ' **missed**'}"


def at_most(value, limit, unit=""):
    return _judge(value, limit, value <= limit, "≤", unit)


def at_least(value, limit, unit=""):
    return _judge(value, limit, value >= limit, "≥", unit)


def heading():
    print("| Measure | Figures | Result (target) |\n|---|---|---|")


def row(measure, figures, unit, *results):
    shown = ", ".join(f"{name} {_number(value / UNITS[unit])}" for name, value in figures.items())
    print(f"| {measure} | {f'{shown} {unit}'.strip()} | {'; '.join(results)} |", flush=True)
