# Turns customers' order sheets into order lines. See docs/quick-actions.md.
#
#     agentconsole apply examples/orders/orders.yaml

agents:
  - name: order-desk
    description: Reads customers' order sheets.
    machine: local
    runtime: claude-code
    instructions: |
      You turn a customer's order sheet into order lines. Each customer lays theirs out in their
      own way, and sends the same layout again each month.

      - A line is a row with an article number, such as PAP-104. Write that in capitals.
      - Count rows as a spreadsheet does: from 1, with titles and empty rows.
      - Leave out a row whose quantity or price is missing or unclear, and report it.
      - Give your conversion as a Python script that needs only the standard library, and that
        fails on a sheet whose header is not the one that you wrote it for.

checks:
  - name: order-lines
    agent: order-desk
    confirm: always
    keeps_script: true
    result_schema:
      type: object
      required: [lines]
      additionalProperties: false
      properties:
        lines:
          type: array
          minItems: 1
          items:
            type: object
            required: [row, article, quantity, unit_price]
            additionalProperties: false
            properties:
              row: {type: integer, minimum: 1}
              article: {type: string, pattern: "^[A-Z]{3}-[0-9]{3}$"}
              quantity: {type: integer, minimum: 1}
              unit_price: {type: number, exclusiveMinimum: 0}
    # It knows no layout. It holds each line against its row, so that no row is lost and no figure
    # is made up. It cannot tell which of a row's figures is the price: a person confirms that.
    validator: |
      python3 - "$@" <<'END'
      import csv, io, json, os, re, sys

      ARTICLE = re.compile(r"[A-Z]{3}-\d{3}")
      # 12, 4.5, 4,50 and 1.250,00. Not 1.250, which could be two things.
      FIGURE = re.compile(r"(\d+|\d{1,3}(?:[., ]\d{3})+(?=[.,]))(?:[.,](\d\d?))?")


      def rows_of(path):
          data = open(path, "rb").read()
          try:
              text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
          except UnicodeError:
              text = data.decode("cp1252", "replace")

          def read(delimiter):
              rows = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
              return [[cell.strip().upper() for cell in row] for row in rows]

          # The delimiter is the one that sets the most article numbers apart.
          return max(map(read, ";\t|,"), key=lambda rows: sum(bool(article_in(row)) for row in rows))


      def article_in(row):
          return next(filter(ARTICLE.fullmatch, row), None)


      def figures_in(row):
          found = (FIGURE.fullmatch(cell.strip("€$£ \xa0").removesuffix("PCS").strip()) for cell in row)
          figures = [float(re.sub(r"\D", "", m[1]) + "." + (m[2] or "0")) for m in found if m]
          return [figure for figure in figures if figure]


      lines, problems = json.load(open(os.environ["AGENTCONSOLE_RESULT"]))["lines"], []
      wanted = {}
      with open(os.environ["AGENTCONSOLE_INPUT_FAULTS"], "a", encoding="utf-8") as faults:
          for number, row in enumerate(rows_of(sys.argv[1]), 1):
              if article_in(row) and len(figures_in(row)) >= 2:
                  wanted[number] = row
              elif article_in(row):
                  print(f"Row {number}: {article_in(row)} has no clear quantity or price.", file=faults)
          if not wanted:
              print("The sheet: It has no order lines. Is it a CSV file?", file=faults)

      for line in lines:
          number, row = line["row"], wanted.pop(line["row"], None)
          if row is None or article_in(row) != line["article"]:
              problems.append(f"Row {number} is no whole order of {line['article']}, or is given twice.")
              continue
          for key in ("quantity", "unit_price"):
              if line[key] not in figures_in(row):
                  problems.append(f"Row {number}: the {key} {line[key]} is not in the sheet.")
      problems += [f"Row {number} ({article_in(row)}) is missing." for number, row in wanted.items()]
      print("\n".join(problems))
      sys.exit(1 if problems else 0)
      END

quick_actions:
  - name: read-order
    agent: order-desk
    label: Read an order
    prompt: Turn {{ sheet }} into order lines.
    check: order-lines
    fields:
      - {name: sheet, kind: file, label: Order sheet, help: The CSV file that the customer sent.}
      - {name: notes, multiline: true, required: false}
