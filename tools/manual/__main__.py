from tools.manual.pages import GENERATED

for path, write in GENERATED.items():
    path.write_text(write(), encoding="utf-8")
