"""Installs an Extension's charts, the OnDemand ones only while something needs them."""
