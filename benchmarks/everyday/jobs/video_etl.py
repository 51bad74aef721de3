"""视频数据清洗: 丢掉字段不全的行, 去掉类别里的空格, 相关视频用 & 连接。"""

from mapmill import Job, Mapper


def etl_string(line):
    fields = line.split("\t")
    if len(fields) < 9:
        return None
    fields[3] = fields[3].replace(" ", "")
    result = ""
    for i in range(len(fields)):
        if i == len(fields) - 1:
            result += fields[i]
        elif i < 9:
            result += fields[i] + "\t"
        else:
            result += fields[i] + "&"
    return result


class ETLMapper(Mapper):
    def map(self, key, value):
        result = etl_string(value)
        if result is None:
            self.context.count("ETL", "false")
        else:
            self.context.count("ETL", "true")
            yield None, result


job = Job(mapper=ETLMapper, reducers=0)
