services:
  ftpcrawl:
    build: .
    init: true  # reaps the indexer and the crawls
    restart: unless-stopped
    stop_grace_period: 1m  # for the crawls to save their places
    environment:
      FTPCRAWL_MONGO_URI: mongodb://mongodb
      TZ: ${TZ:-UTC}  # in which a site's --hours are meant
      FORWARDED_ALLOW_IPS: 172.30.21.1  # the gateway below, from which a proxy on the host comes
    ports:
      - 127.0.0.1:8021:8021
    volumes:
      - home:/data
    networks: [default, database]
    depends_on: [mongodb]

  # It has no login, so it has no published port, and only ftpcrawl shares its network.
  mongodb:
    image: mongo:7.0
    restart: unless-stopped
    volumes:
      - database:/data/db
    networks: [database]

networks:
  default:
    ipam:
      config:
        - {subnet: 172.30.21.0/24, gateway: 172.30.21.1}
  database:
    internal: true

volumes:
  home:
  database:
