# Turns customers' order sheets into order lines. See docs/quick-actions.md.
#
#     agentconsole apply examples/orders/orders.yaml

agents:
  - name: order-desk
    description: Reads customers' order sheets.
    machine: local
    runtime: claude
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
    # is made up. It learns the columns from the result: a person confirms that they are right.
    validator: |
      python3 - "$@" <<'END'
      import csv, io, json, os, re, sys
      from collections import Counter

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


      def figure_in(row, column):
          cell = row[column] if column < len(row) else ""
          found = FIGURE.fullmatch(cell.strip("€$£ \xa0").removesuffix("PCS").strip())
          return float(re.sub(r"\D", "", found[1]) + "." + (found[2] or "0")) if found else 0


      def columns_of(key):
          """Those that agree with the most lines. A position's number can equal a quantity."""
          votes = Counter(
              column
              for line in lines
              for row in [rows.get(line["row"], [])]
              for column in range(len(row))
              if figure_in(row, column) == line[key]
          )
          return [column for column in votes if votes[column] == max(votes.values())]


      def is_clear(row):
          quantities, prices = ([figure_in(row, at) for at in found] for found in columns.values())
          return all(quantities + prices) and all(each % 1 == 0 for each in quantities)


      lines, problems = json.load(open(os.environ["AGENTCONSOLE_RESULT"]))["lines"], []
      rows = dict(enumerate(rows_of(sys.argv[1]), 1))
      columns = {key: columns_of(key) for key in ("quantity", "unit_price")}
      faults = [] if any(map(article_in, rows.values())) else ["The sheet: It has no order lines. Is it a CSV file?"]

      for line in lines:
          number, row = line["row"], rows.pop(line["row"], [])
          if article_in(row) != line["article"]:
              problems.append(f"Row {number} is no order of {line['article']}, or is given twice.")
              continue
          for key, found in columns.items():
              if not (found and figure_in(row, found[0]) == line[key]):
                  problems.append(f"Row {number}: the {key} {line[key]} is not in that column of the sheet.")

      # A fault stays with the result, so none is told from columns that may be the wrong ones.
      is_trusted = not problems
      for number, row in rows.items() if all(columns.values()) else ():
          if article_in(row) and is_clear(row):
              problems.append(f"Row {number} ({article_in(row)}) is missing.")
          elif is_trusted and article_in(row):
              faults.append(f"Row {number}: {article_in(row)} has no clear quantity or price.")
          elif is_trusted and is_clear(row):
              faults.append(f"Row {number}: It has a quantity and a price, but no valid article number.")

      with open(os.environ["AGENTCONSOLE_INPUT_FAULTS"], "a", encoding="utf-8") as file:
          file.writelines(f"{fault}\n" for fault in faults)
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
