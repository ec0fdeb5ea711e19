# Put site.toml and points.csv in site/ beside this file. See docs/deploy.md.
name: zonecast

services:
  zonecast:
    build: ..
    restart: unless-stopped
    # The site file's 127.0.0.1 is then the gateway: its broker is reached, and the page stays local.
    network_mode: host
    volumes:
      - ./site:/etc/zonecast:ro
      - state:/var/lib/zonecast
    # Without ThingsBoard, remove these two settings and the last section.
    environment:
      ZONECAST_THINGSBOARD__TOKEN_FILE: /run/secrets/thingsboard-token
    secrets: [thingsboard-token]
    read_only: true
    tmpfs: [/tmp, /var/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 90s
    logging:
      driver: local   # rotates, so that logs cannot fill the disk

volumes:
  state:

secrets:
  thingsboard-token:
    file: ./thingsboard-token
