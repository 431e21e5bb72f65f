# What the router looks for. A phrase scores 4 anywhere, an opener 3 at the start, and a word 1.
# `|` separates alternatives, ` + ` joins parts that must all be there, `*` ends a stem, and `^` means at the start.
courtesies: >-
  please|pls|plz|hey|hi|hello|ok|okay|so|now|just|quickly|kindly|go ahead and|can you|could you|would you|will you|can u|can we|could we|can someone|could someone|would you mind|be so kind as to|i need you to|i want you to|i'd like you to|i would like you to|i need to|i want to|i'd like to|we need to|we have to|we want to|we'd like to|we should|need to|let's|lets|time to|help me|help us|por favor|puedes|podrías|bitte|kannst du|könntest du|peux-tu|pouvez-vous|pourrais-tu|merci de|pode|você pode|poderia|puoi|per favore|пожалуйста|нужно|надо|давай|请|請|帮我|帮忙|麻烦|hãy|vui lòng|giúp tôi|lütfen|proszę|tolong|kun je
commands:
  cook:
    openers:
      - add|build|create|implement|introduce|offer|support|allow|enable|integrate|develop|let users|let people|let customers|let admins|let subscribers|set up|hook up|wire up|expose|make a|make it possible|give users|new
      - añad*|agreg*|crea|crear|implement*|ajout*|crée*|adicion*|crie|criar|aggiung*|füge|baue|erstelle|voeg|dodaj|добав*|реализ*|созда*|сделай|thêm|tambah*|添加|增加|新增|实现|加一个
    phrases:
      - should be able to|need to be able to|needs to be able to|want to be able to|to be able to|should have a way|need a way to|needs a way to|no way to|would be nice|would be great|it'd be great|feature request|new feature|ability to|keeps asking to|keep asking for|are asking for|asked for a
      - 機能を追加|追加して|を実装して|を作って|기능 + 追加|追加|実装|作って|추가|만들|구현
      - 功能 + 添加|增加|新增|加|实现|做
    words: [feature|endpoint|option to|button|integration, "추가해|구현해|追加して|実装して|hinzufügen|einbauen|ekle*|función|funcionalidad*|fonctionnalité|funktion|chức năng|tính năng|возможность"]
  code:
    openers:
      - refactor*|rename|upgrade|bump|port|convert|migrate|rewrite|extract|move|split|merge|inline|replace|swap|remove|delete|drop|clean up|cleanup|tidy|simplify|reorgani*|restructure|switch|execute|carry out|apply|follow|consolidate|dedupe|deduplicate|update|change|reformat|modernize|break up|get rid of|pull
      - renombr*|renomm*|renome*|rinomin*|benenne|migr*|actualiz*|atualiz*|aktualisiere|переимен*|перепиш*|обнови|вынеси|перенеси|đổi tên|nâng cấp
    phrases:
      - refactor*|refator*|refaktor*|рефактор*|отрефактор*|重构|重構|リファクタ|리팩|tái cấu trúc|重命名|リネーム|升级到|移行して|置き換え
      - ^implement*|execute|carry out|follow|apply|do|build|code|work through|go through|start on|continue|ejecuta|exécute|setze|выполни|реализуй + the plan|this plan|our plan|the spec|plan.md|spec.md|plan in|spec in|step|steps|phase|el plan|le plan|den plan|o plano|план*
      - plan|spec + approved|signed off|agreed + implement*|execute|go ahead|carry|code it|do it|build it
      - no behavior change*|no behaviour change*|without changing behav*|same behav*|no functional change*|behavior the same|behaviour the same|按照 + behav*|functional|计划|方案
    words: [deprecated|dead code|duplicat*|unused|typescript|type hints|dependencies]
  fix:
    openers:
      - fix|repair|resolve|patch|correct|mend|solve|hotfix|unbreak|stop|bug
      - arregl*|corrig*|soluciona*|repar*|répar*|consert*|behebe|correggi|sistema|исправ*|почини|napraw|sửa|perbaiki|修复|修復|修正
    phrases:
      - fix it|fix this|fix that|please fix|pls fix|and fix|repair it|get it green|sort it out|make it stop|needs fixing|修复|修正して|直して|고쳐|수정해|beheben|düzelt*|исправь|почини|arréglalo|corrige|sửa lỗi
    words:
      - crash*|broken|broke|breaks|fails|failing|failed|throws|throwing|hangs|freezes|regression|typo
      - error|errors|exception|traceback|bug|500|404|nan|undefined|null|typeerror|keyerror|segfault*
      - doesn't work|does not work|not working|stopped working|no longer|does nothing|won't|can't|cannot|isn't|aren't|doesn't|don't|never
      - wrong|incorrect*|instead of|twice|blank|off by|missing|disappear*|duplicate*|overlap*|should be|cut off|garbled|negative
      - no funciona|falla|ne fonctionne|ne marche|plante|funktioniert nicht|stürzt|fehler|não funciona|erro|erreur|non funziona|не работает|падает|ошибк*|报错|崩溃|闪退|エラー|落ち|クラッシュ|오류|lỗi
  plan:
    openers:
      - plan|blueprint|outline|break down|map out|scope|lay out|sequence|planifi*|planej*|plane|pianifica|спланируй|规划|lập kế hoạch
    phrases:
      - ^write|draft|make|create|give me|come up with|put together|draw up|prepare|produce|need|i need|we need|i want|i'd like|sketch|propose|what's the|what is the|before + a plan|an implementation plan|plan for|plan to|plan of|migration plan|rollout plan|roadmap|the plan for|step-by-step|step by step
      - implementation plan|what steps|which steps|what would it take|in what order|what order|ordered list of|roadmap|into phases|into tasks|into steps|into milestones|into tickets|plan only|just a plan|just the plan|only a plan|game plan|the steps to|the steps for|steps needed|work breakdown
      - plan|plano|piano|план|kế hoạch|umsetzungsplan|implementierungsplan|migrationsplan + haz|elabora*|prepara*|crea*|necesito|fais|prépare*|rédige*|établi*|erstell*|faça|crie|monte|составь|напиши|подготовь|lập
      - 计划|計画|計劃|계획|方案 + 制定|写|做|出|立て|作成|作って|세워|짜|작성
    words: [plan|roadmap|milestones|phases|phased, no code|don't write any code|don't code|before we start|before coding|before writing]
  debug:
    openers:
      - debug|diagnose|investigate|troubleshoot|trace|profile|track down|look into|dig into|bisect|figure out|find out|work out|investig*|averigu*|diagnos*|depura|untersuche|разберись|выясни|排查
    phrases:
      - why|how come|por qué|porque|por que|pourquoi|warum|wieso|perché|waarom|dlaczego|почему|为什么|為什麼|なぜ|왜|tại sao|neden|kenapa + slow*|fail*|crash*|hang*|error*|leak*|time out|times out|timing out|timeout*|so long|seconds|minutes|take*|taking|keep*|sometimes|randomly|intermittent*|only|not|n't|isn't|doesn't|won't|stop*|die*|dying|drop*|spik*|flaky|broken|wrong|empty|twice|suddenly|stuck|memory|cpu|lent*|tard*|falla*|échou*|plante|langsam|fehl*|stürzt|медлен*|тормоз*|падает|долго|慢|失败|崩溃|遅|落ち|失敗|느|chậm|lỗi|yavaş|lambat
      - root cause|the cause|what's causing|what is causing|what causes|whats causing|what's making|what's behind|know the reason|track it down|what is making|what's eating|what is eating|where the time|out why|me why|understand why|know why|idea why|clue why|sure why|coming from|culprit|bottleneck|diagnosis|la causa|la cause|a causa|ursache|причин*|原因|원인|nguyên nhân
      - don't fix|do not fix|no fix|without fixing|don't change anything|don't patch + why|cause|find|where|what
    words: [slow|slower|leak*|latency|intermittent*|spik*|deadlock*]
  test:
    openers:
      - test|cover|fuzz|unit test|teste|prueba|testa|протестируй|测试
    phrases:
      - ^write|add|create|generate|run|rerun|re-run|execute|need|we need|i need|i want|improve|increase|raise|get|more|set up|put|make|build|kick off + tests|a test|test case*|test suite|unit test*|integration test*|e2e|end-to-end|regression test*|specs|pytest|jest|coverage|suite|smoke test*|load test*
      - no tests|zero tests|untested|not tested|isn't tested|test coverage|code coverage|branch coverage|coverage is|coverage for|coverage on|with tests|tests for|lacks tests
      - tests|test|pruebas|testes|unit-tests|unittests|тест*|testy|kiểm thử + escrib*|añad*|agreg*|ejecuta*|écri*|ajout*|lance*|schreib*|führe|escrev*|rode|adicion*|scrivi|напиши|добавь|запусти|покрой|napisz|viết|chạy
      - 单元测试|單元測試|写测试|测试用例|跑一下测试|覆盖率|テストを|ユニットテスト|単体テスト|カバレッジ|테스트|cobertura|couverture|testabdeckung|покрытие
    words: [tests|coverage|assert*|mock*]
  review:
    openers:
      - review|reveiw|audit|critique|look over|go over|check|inspect|proofread|sanity check|sanity-check|double-check|double check|take a look|have a look|look at|look through|tear|nitpick|vet|revis*|relis|relire|prüfe|überprüfe|controlla|проверь|посмотри|sprawdź|xem lại
    phrases:
      - code review|pair of eyes|set of eyes|second look|once-over|once over|feedback on|poke holes|before i merge|before we merge|before merging|anything wrong with|any issues with|any problems with|red flags|safe to merge|ready to merge|ok to merge|good to merge|lgtm|what do you think of|did i miss|ревью|レビュー|리뷰|审查|審查|评审|review et*|gözden geçir*|revue de code
    words: [pr|pull request|merge request|diff|my changes|my branch|commit|commits|patch|staged]
  design:
    openers:
      - design|redesign|mock up|mockup|wireframe|diseñ*|rediseñ*|conçois|concevoir|desenh*|entwirf|gestalte|progetta|disegna|спроектируй|thiết kế|设计|zaprojektuj
    phrases:
      - wireframe*|mockup*|mock-up*|mock up|user flow|ux|look and feel|visual hierarchy|mock something up|maquette*|макет*|дизайн*|ワイヤーフレーム|デザイン|디자인
      - look like|laid out|layout|lay out|design|rethink|sketch|设计|設計|설계 + screen*|page|pages|ui|dashboard|form|flow|modal|wizard|navigation|view|panel|interface|mobile|empty state*|页面|界面|画面|화면
    words: [screen|ui|layout|onboarding|pantalla|écran|tela|экран*|giao diện]
  brainstorm:
    openers:
      - brainstorm|explore|suggest|think about|think of|think through|spitball|imagine|what if|throw|propon*|propose|предложи
    phrases:
      - ideas|any idea for|brainstorm*|some ways|different ways|what ways|other ways|ways to|ways we could|our options|my options|the options|what options|some options|few options|alternatives|possibilities|possible approaches|different approaches|what approaches|what could we|what else could|how might we|possible directions|how could we|kick around|bounce|think out loud|blue sky|blue-sky
      - idées|ideen|ideias|idee|идеи|идей|варианты|opciones|opções|möglichkeiten|pomysł*|fikir*|ý tưởng|头脑风暴|想法|点子|思路|アイデア|ブレスト|아이디어
    words: [options|approaches|pros and cons|trade-offs|tradeoffs]
  report:
    openers:
      - summari*|report|recap|sum up|write up|resum*|résume|fasse|riassumi|总结
    phrases:
      - ^write|draft|make|create|give me|put together|prepare|produce|generate|compile|need|i need|we need|pull together|send + report|summary|update for|update on|write-up|writeup|recap|overview for|digest|briefing|postmortem|post-mortem|retrospective|one-pager|rundown
      - status update|status report|progress report|progress update|weekly update|executive summary|executive briefing|for standup|progress summary|for management|for leadership|for stakeholders|for the stakeholders|for the board|for my manager|for the cto|what we shipped|what got done|what we did|postmortem|post-mortem
      - informe|rapport|compte rendu|bericht|statusbericht|wochenbericht|zusammenfassung|relatório|resumen|resumo|отчёт|отчет|сводк*|raport|rapor*|laporan|báo cáo|周报|报告|報告|レポート|まとめて|보고서 + escrib*|redact*|prepar*|haz|genera*|necesito|rédige*|fais|prépare*|schreib*|erstell*|faça|escrev*|gere|напиши|подготовь|составь|сделай|napisz|hazırla*|buat*|viết|写|生成|整理|作成|書いて|まとめ|작성
    words: [summary|stakeholders|management|leadership|manager|non-technical, sprint|quarter|this week|last week|this month|last month]
  ask:
    openers:
      - what|what's|whats|where|where's|which|who|when|how|why|is|are|does|do|did|can i|should|explain|tell me|describe|walk me through|remind me|show me|difference|i don't understand|i'm curious|curious|i wonder|wondering|quick question|question
      - qué|que|cómo|dónde|cuál|explic*|comment|où|quel*|qu'est-ce|à quoi|est-ce|expliqu*|was|wie|wo|welche*|wofür|erklär*|o que|como|onde|qual|cosa|come|dove|spiega*|что|как|где|как*|чем|зачем|объясни|jak|co|gdzie|wat|hoe|waar|apa|bagaimana
    phrases:
      - difference between|是什么|什么区别|在哪|怎么工作|如何工作|什么意思|とは|の違い|どこ|どうやって|仕組み|教えて|무엇|어디|어떻게|차이|là gì|ở đâu|như thế nào|nedir|nasıl
    words: ["?|吗|ですか|ますか"]
  docs:
    openers:
      - document|documenta*|documente*|dokumentiere|задокументируй|опиши
    phrases:
      - readme|docstring*|jsdoc|javadoc|godoc|rustdoc|doc comments|documentation|documenation|the docs|api docs|our docs|docs for|write docs|update docs|docs are|undocumented|changelog|contributing.md|contributing guide|user guide|setup guide|migration guide|onboarding guide|how-to|getting started|getting-started|quickstart|tutorial|runbook|api reference|man page|wiki|a guide|install instructions|installation instructions|setup instructions|user manual|release notes
      - docum*tion|documentación|documentação|documentazione|dokumentation|doku|документаци*|dokumentacj*|dokumentasi|tài liệu|文档|文檔|ドキュメント|説明書|문서
    words: [docs|guide|instructions|out of date|outdated|stale]
  deploy:
    openers:
      - deploy|redeploy|release|ship|publish|promote|roll back|rollback|roll out|push|cut|launch|go live|tag|desplieg*|déploi*|déploy*|deploye|implant*|publica|publique|rilascia|выкати|задеплой|разверни|откати|wdróż|triển khai
    phrases:
      - ready|safe|good|ok|clear|readiness|go/no-go|can we|okay + to ship|to deploy|to release|for release|for production|for prod|to go live|for launch|to launch|we ship|we deploy|we release|release readiness|go/no-go
      - to production|to prod|to staging|into production|on staging|to the app store|to npm|to pypi|cut a release|roll back|roll it back|previous release|previous version + push|get|put|send|ship|deploy|promote|release|publish|cut|roll|revert|go back|out
      - 部署|发布到|上线|回滚|デプロイ|リリースして|ロールバック|배포|롤백|deployen|ausrollen|деплой|o deploy|en production|a producción|yayınla*
    words: [production|prod|staging|deploy*|release|canary|live]
variants:
  team: [with a team|as a team|use a team|full team]
  hard:
    - thorough*|in depth|in-depth|deep dive|carefully|comprehensive*|end-to-end|from scratch|architect*|overhaul|redesign|migrat*|across the|entire|whole app|whole system|multi-tenan*|distributed|payment*|billing|oauth|sso|race condition|deadlock|data loss|intermittent*|complex
    - a fondo|en profondeur|gründlich|тщательно|彻底|徹底
  business: [business|stakeholder*|requirements|non-technical|negocio|métier]
  audit: [audit*|security|compliance|threat*]
  preview: [preview|staging|stage|test environment|测试环境|ステージング]
  production:
    - ^deploy|ship|release|push|promote|roll out|please deploy + production|prod|live
  rollback: [roll back|rollback|roll it back|revert the release|revert the deploy*|откат*|回滚|ロールバック|롤백]
topics:
  simple: [typo|typos|rename|bump|misspel*|spelling|one-line|one line|whitespace|unused import*|a comment|the comment|version number|copyright year]
  other_views: [other views|second opinion*|other opinions|different perspectives|other perspectives|devil's advocate|debate it|debate this]
  data: [database|schema|migration*|table|tables|column*|sql|persist*|store|stored]
  design: [screen*|page|pages|ui|ux|form|button|dashboard|modal|layout]
  devops: [deploy*|docker*|kubernetes|pipeline|ci|infrastructure|terraform|production|config*]
  frontend: [react|vue|svelte|css|html|browser|frontend|front-end|button|modal]
  mobile: [ios|android|flutter|react native|mobile app]
  game: [game|sprite*|unity|godot|frame rate]
  security: [vulnerab*|xss|csrf|injection|security]
  performance: [slow*|latency|performance|speed up|faster]
