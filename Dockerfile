# The website and the manager, for use with an external MongoDB. See compose.yaml.
FROM python:3.11-slim
COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src
RUN useradd --create-home ftpcrawl && install -d -o ftpcrawl -m 700 /data
USER ftpcrawl
WORKDIR /home/ftpcrawl
# The index, the logs, and the key to the stored passwords.
ENV FTPCRAWL_HOME=/data
VOLUME /data
EXPOSE 8021
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8021/healthz')"]
ENTRYPOINT ["ftpcrawl"]
# It must bind to all of the container's addresses, though its port is published only on loopback.
CMD ["serve", "--host", "0.0.0.0", "--local-names"]
