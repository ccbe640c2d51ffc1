"""A tiny expense tracker."""
