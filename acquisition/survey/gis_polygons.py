"""A script that prints the polygons of a GeoPackage or shapefile, and their coordinate system."""

import json
import sys


def main(path: str) -> None:
    """Print both as JSON. A polygon is a list of rings, the outer one first."""
    import pyogrio
    import shapely

    polygons, crs = [], None
    for layer in (name for name, kind in pyogrio.list_layers(path) if kind):
        about, _, shapes, _ = pyogrio.raw.read(path, layer=layer, columns=[])
        for shape in shapely.get_parts(shapely.from_wkb(shapes)):
            if shape.geom_type == "Polygon":
                polygons.append([list(ring.coords) for ring in shapely.get_rings(shape)])
                crs = about["crs"]
    json.dump([polygons, crs], sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
