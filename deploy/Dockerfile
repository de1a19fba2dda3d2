# One image runs echo, the predictor, the scaler, the adapter and Maint. capsim assembles its context and tags it by content.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
COPY requirements.txt /app/
RUN python -m pip install --no-cache-dir --disable-pip-version-check --root-user-action=ignore --only-binary=:all: \
    -r /app/requirements.txt
# The filesystem is read-only at run time, so bytecode must exist already or every start compiles it under a CPU quota.
RUN python -m compileall -q -x '/(tests?|site-packages|dist-packages)/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY code /app/
RUN python -m compileall -q /app && chmod -R a+rX /app
WORKDIR /app
ENV PYTHONUNBUFFERED=1
USER 65532:65532
