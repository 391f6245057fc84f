"""The faults. Each takes what it strikes, a length of time and its own dice, and heals again."""

import signal
import time

from tests.faults.proxy import calls
from tests.support import wait_until


def kill_runner(machine, seconds, dice):
    machine.replace(signal.SIGKILL)


def stop_runner(machine, seconds, dice):
    machine.replace(signal.SIGTERM)


def kill_watchdog(machine, seconds, dice):
    watchdog = wait_until(machine.watchdog)
    watchdog.kill()
    wait_until(lambda: machine.watchdog() not in (None, watchdog))


def freeze_runner(machine, seconds, dice):
    with machine.harmed():
        machine.process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        machine.process.send_signal(signal.SIGCONT)


def cut_network(machine, seconds, dice):
    _for_a_while(machine, machine.proxy.cut, seconds)


def stall_network(machine, seconds, dice):
    _for_a_while(machine, machine.proxy.stall, seconds)


def drop_replies(machine, seconds, dice):
    def loses(request):
        return dice.random() < (0.6 if calls(request, "reassert") else 0.3)

    _for_a_while(machine, lambda: machine.proxy.drop_replies(loses), seconds)


def lose_wake_ups(machine, seconds, dice):
    machine.proxy.deafen()


def _for_a_while(machine, harm, seconds):
    with machine.harmed():
        harm()
        time.sleep(seconds)
        machine.proxy.heal()


def kill_broker(server, seconds, dice):
    with server.down():
        time.sleep(seconds)


def freeze_broker(server, seconds, dice):
    with server.frozen():
        time.sleep(seconds)


def fill_broker(server, seconds, dice):
    with server.out_of_memory():
        time.sleep(seconds)


def keep_broker_busy(server, seconds, dice):
    server.keep_busy(min(seconds, 1))


def flush_scripts(server, seconds, dice):
    for _ in range(10):
        server.client.script_flush()
        time.sleep(seconds / 10)


def cancel_and_rerun(user, seconds, dice):
    user.cancel_and_rerun(pause=dice.choice([0, seconds / 4]))


def cut_power(site, seconds, dice):
    """Strikes alone: a forgotten claim whose runner is out of reach is a known limit."""
    with site.server.forgetting():
        time.sleep(min(seconds, 1))
    site.await_runners()


def kill_sender(traffic, seconds, dice):
    with traffic.transfer(dice) as (sender, _):
        kill_runner(sender, seconds, dice)


def kill_receiver(traffic, seconds, dice):
    with traffic.transfer(dice) as (_, receiver):
        kill_runner(receiver, seconds, dice)


def cut_transfer(traffic, seconds, dice):
    with traffic.transfer(dice) as ends:
        dice.choice([cut_network, stall_network])(dice.choice(ends), seconds, dice)


def fill_receiver(traffic, seconds, dice):
    with traffic.transfer(dice), traffic.disk_full_at_home():
        time.sleep(seconds)


def point_outside(traffic, seconds, dice):
    traffic.ask_for_the_secret()


OF_FILES = [kill_sender, kill_receiver, cut_transfer, fill_receiver, point_outside]
OF_MACHINES = [
    *(kill_runner, stop_runner, kill_watchdog, freeze_runner),
    *(cut_network, stall_network, drop_replies, lose_wake_ups),
]
OF_THE_BROKER = [kill_broker, freeze_broker, fill_broker, keep_broker_busy, flush_scripts]
ALL = [*OF_MACHINES, *OF_THE_BROKER, *OF_FILES, cancel_and_rerun, cut_power]
