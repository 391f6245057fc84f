"""Runs a second process that suspends or kills jobs when their runner hangs or dies."""
