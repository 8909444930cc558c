// Run by `ftpcrawl db shell`. The URI comes by the environment: others can read a command line.
db = new Mongo(process.env.FTPCRAWL_MONGO_URI).getDB(process.env.FTPCRAWL_MONGO_DATABASE);

// A cursor over the files, or with db.directories the directories, that match a query.
// ftpcrawl translates the query, so that it means the same here as on the command line.
function search(query, collection = db.files) {
  const explain = ["search", "--direct", "--explain", "--format=jsonl", "--", String(query)];
  const run = require("child_process").spawnSync(
    process.env.FTPCRAWL_PYTHON, ["-P", "-m", "ftpcrawl", ...explain], { encoding: "utf8" },
  );
  if (run.status !== 0) throw new Error(run.stderr.trim());
  const filter = EJSON.parse(run.stdout)[collection.getName()];
  if (!collection.findOne(filter)) {
    process.stderr.write("No whole word of a name matches; `ftpcrawl search` finds parts too.\n");
  }
  return collection.find(filter);
}
void 0;
