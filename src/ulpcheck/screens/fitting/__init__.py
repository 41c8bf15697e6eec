"""The table builder: a function over an interval, as a polynomial with a bound. Both widths of table share it."""
