"""Writing a data set again in its own layout, without the images on a drop list."""

from huesift.exporting.run import Exported, export

__all__ = ["Exported", "export"]
