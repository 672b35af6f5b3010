// Converts between a set's frame, WGS84 and Leaflet's positions, and draws rasters among them.

const RAD = Math.PI / 180;

/** Metres east and north of a frame's origin, azimuthal equidistant, to and from WGS84.
 *  It treats each path as a circular arc, which is right to 0.1 m within 100 km. */
function tangentPlane({ latitude_deg, longitude_deg }) {
  const [A, E2] = [6378137, 0.00669437999014];
  const [sin, cos] = [Math.sin(latitude_deg * RAD), Math.cos(latitude_deg * RAD)];
  const normal = (sine) => A / Math.sqrt(1 - E2 * sine * sine);
  const [radius, x0, z0] = [normal(sin), normal(sin) * cos, normal(sin) * (1 - E2) * sin];
  return {
    fromWgs84(latitude, longitude) {
      const n = normal(Math.sin(latitude * RAD));
      const [ring, turn] = [n * Math.cos(latitude * RAD), (longitude - longitude_deg) * RAD];
      const [x, east, z] = [ring * Math.cos(turn) - x0, ring * Math.sin(turn), n * (1 - E2) * Math.sin(latitude * RAD) - z0];
      const north = z * cos - x * sin;
      const arc = 2 * radius * Math.asin(Math.min(1, Math.hypot(x, east, z) / (2 * radius)));
      const stretch = arc / Math.hypot(east, north) || 1;
      return [east * stretch, north * stretch];
    },
    toWgs84(east, north) {
      const angle = Math.hypot(east, north) / radius;
      const [shrink, up] = [Math.sin(angle) / angle || 1, radius * (Math.cos(angle) - 1)];
      const [x, y, z] = [x0 + up * cos - north * shrink * sin, east * shrink, z0 + up * sin + north * shrink * cos];
      return [Math.atan2(z, (1 - E2) * Math.hypot(x, y)) / RAD, longitude_deg + Math.atan2(y, x) / RAD];
    },
  };
}

/** How a frame lies on the screen: north up in Web Mercator, or else as plain metres. */
function placement(frame) {
  const plane = frame && tangentPlane(frame);
  const mercator = frame && Math.abs(frame.latitude_deg) <= 84;
  const bearing = (frame?.bearing_deg ?? 0) * RAD;
  const turned = ([a, b], by) => [a * Math.cos(by) - b * Math.sin(by), a * Math.sin(by) + b * Math.cos(by)];
  const eastNorth = ({ lat, lng }) => (mercator ? plane.fromWgs84(lat, lng) : [lng, lat]);
  return {
    crs: mercator ? L.CRS.EPSG3857 : L.CRS.Simple,
    eastNorth,
    xy: (latlng) => turned(eastNorth(latlng), bearing),
    wgs84: (xy) => plane.toWgs84(...turned(xy, -bearing)),
    latLng(xy) {
      const [east, north] = turned(xy, -bearing);
      return L.latLng(mercator ? plane.toWgs84(east, north) : [north, east]);
    },
  };
}

/** A picture whose edges, `extent`, are in the metres that `locate` gives for a position.
 *  Each tile gets its own affine fit, so a turned frame and a long drive both lie right. */
const PlacedPicture = L.GridLayer.extend({
  options: { minZoom: -30 },
  createTile(coords) {
    const { picture, extent: [left, right, bottom, top], locate, clip, smooth } = this.options;
    const [tile, size] = [document.createElement("canvas"), this.getTileSize().x];
    tile.width = tile.height = size * Math.ceil(devicePixelRatio);
    const at = (x, y) => locate(this._map.unproject([(coords.x + x) * size, (coords.y + y) * size], coords.z));
    const [middle, west, east, north, south] = [at(0.5, 0.5), at(0, 0.5), at(1, 0.5), at(0.5, 0), at(0.5, 1)];
    const toMetres = new DOMMatrix([east[0] - west[0], east[1] - west[1], south[0] - north[0], south[1] - north[1], ...middle]);
    const pen = tile.getContext("2d");
    pen.setTransform(toMetres.translate(-0.5, -0.5).scale(1 / tile.width).inverse());
    if (clip) {
      clip.forEach((corner) => pen.lineTo(...corner));
      pen.clip();
    }
    pen.imageSmoothingEnabled = smooth;
    pen.scale(1, -1);
    pen.drawImage(picture, left, -top, right - left, top - bottom);
    return tile;
  },
});
