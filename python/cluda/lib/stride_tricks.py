"""Views whose elements overlap."""

from .._views import sliding_window_view as sliding_window_view
